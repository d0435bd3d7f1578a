"""Turning the text of functions into machine code, once for each text in a process."""

import functools
import threading
from collections.abc import Sequence

from llvmlite import binding

from sb3_mujoco.compiler.llvm.code import Code
from sb3_mujoco.compiler.llvm.cpu import CPU

_addresses: dict[str, int] = {}
_lock = threading.Lock()


def addresses_of(codes: Sequence[Code]) -> list[int]:
    texts = [code.text() for code in codes]
    with _lock:
        new = dict.fromkeys(text for text in texts if text not in _addresses)
        names = {text: f"kernel{len(_addresses) + i}" for i, text in enumerate(new)}
        needs = dict.fromkeys(line for code in codes for line in code.needs)
        if names:
            load([*needs, *(f"define void @{name}{text}" for text, name in names.items())])
        _addresses.update({text: address_of(name) for text, name in names.items()})
    return [_addresses[text] for text in texts]


def load(lines: Sequence[str]) -> None:
    machine, engine = _engine()
    module = binding.parse_assembly("\n".join([f'target triple = "{CPU.triple}"', *lines]))
    module.data_layout = str(machine.target_data)
    module.verify()
    passes = binding.create_new_module_pass_manager()
    passes.add_sroa_pass()
    passes.run(
        module, binding.create_pass_builder(machine, binding.create_pipeline_tuning_options())
    )
    engine.add_module(module)
    engine.finalize_object()


def address_of(name: str) -> int:
    return _engine()[1].get_function_address(name)


@functools.cache
def _engine() -> tuple[binding.TargetMachine, binding.ExecutionEngine]:
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    target = binding.Target.from_triple(CPU.triple)
    machine = target.create_target_machine(CPU.name, CPU.features, opt=2, jit=True)
    return machine, binding.create_mcjit_compiler(binding.parse_assembly(""), machine)
