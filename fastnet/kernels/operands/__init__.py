"""An *operand* is a form that a layer's inputs X can take, such as dense or sparse.

Each module holds the kernels and the buffers of one `Operand`, which `definition` describes. W is
the layer's weights and D its deltas. A product is added to an *addend*, such as the biases.
`kernels.plan` defines block, slice and panel.
"""
