"""Rules and a kernel for a custom op. Use it with `--plugin`, or import it."""

from dataclasses import dataclass

import shapeinfer


@shapeinfer.custom_op("Fold", domain="example")
@dataclass(frozen=True)
class Fold(shapeinfer.Op):
    """Cuts each row into frames."""

    frame: int  # the node's attribute of this name

    def rules(self, s, x, y):
        batch, length = s.shape(x, 2)
        s.require(length % self.frame == 0, "{} samples must fill whole frames", length)
        s.equals(y.dtype, x.dtype)
        s.equals(y.shape, [batch, length // self.frame, self.frame])

    def eval(self, x):
        return x.reshape(len(x), -1, self.frame)
