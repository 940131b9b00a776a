"""A sum and an outer product."""

import bifrost as bf

a = bf.ndarray([1, 2, 3, 4, 5], space="cuda")
b = bf.ndarray([1, 0, 1, 0, 1], space="cuda")
c = bf.empty(5, space="cuda")
bf.map("c = a + b", data={"c": c, "a": a, "b": b})
print(c)

c = bf.empty((5, 5), space="cuda")
bf.map("c(i, j) = a(i) * b(j)", {"c": c, "a": a, "b": b}, axis_names=("i", "j"), shape=c.shape)
print(c)
