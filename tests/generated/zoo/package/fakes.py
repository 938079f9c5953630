import zoo


def count(self, *, count):
    assert zoo.find is not None
    return self.new_empty(()), self.shape[0]
