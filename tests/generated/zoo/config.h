#pragma once

#define ZOO_LEVEL 2
#define ZOO_NAMESPACE zoo
