"""Makes a torch function fast, without changing what it does. It knows nothing of RL.

    step = Step(model.take_a_gradient_step, "The update", "compiled", device, lambda: ledger)
    step()

`tracing/` runs the function once and gets a tape. `lowering/` turns the tape into a plan of loops,
and `llvm/` makes machine code of those. On a GPU, the tape is captured as a CUDA graph.
"""
