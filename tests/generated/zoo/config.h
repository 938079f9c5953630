#pragma once

#define ZOO_LEVEL 2
