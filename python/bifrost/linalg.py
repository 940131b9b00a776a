"""Matrix products of arrays."""

from typing import Any

from bifrost import _native
from bifrost._arrays import view_of
from bifrost._transfers import output, wrapped


class LinAlg:
    def matmul(self, alpha: float | None, a: Any, b: Any, beta: float | None, c: Any) -> Any:
        """Stores alpha a b + beta c in `c`, and returns it. None is 1 for alpha and 0 for beta.

        With None for `b` the product is a a^H, and with None for `a` it is b^H b; those write only
        the lower triangle and the diagonal. Leading axes broadcast, `conj()` is honoured, and
        integers are not rescaled. The work is done where `c` is.
        """
        if a is None and b is None:
            raise ValueError("a and b cannot both be None")
        factors = (1.0 if alpha is None else float(alpha), 0.0 if beta is None else float(beta))
        target = output(c)

        def conjugates(array: Any) -> bool:
            return bool(array.bf.conjugated != target.bf.conjugated)

        if a is not None and b is not None:
            a, b = wrapped(a), wrapped(b)
            views = view_of(a), view_of(b), view_of(target)
            _native.matmul(*views, *factors, conjugates(a), conjugates(b))
        elif a is None:
            b = wrapped(b)
            _native.gram(view_of(b), view_of(target), *factors, conjugates(b))
        else:
            a = wrapped(a)
            terms = a.transpose(*range(a.ndim - 2), a.ndim - 1, a.ndim - 2) if a.ndim > 1 else a
            _native.gram(view_of(terms), view_of(target), *factors, not conjugates(a))
        return c
