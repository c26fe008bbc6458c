"""The CPU back end: it compiles the graph's operations, and runs them on threads.

These names are its whole interface. docs/engine.md describes what is behind them.
"""

from deltaprop.cpu.codegen.custom import compile_custom
from deltaprop.cpu.examples import LARGEST_COPY, Examples
from deltaprop.cpu.group import Group, group_key, group_size
from deltaprop.cpu.host import cores, default_threads, threads_for
from deltaprop.cpu.predictor import Derivatives, Predictor
from deltaprop.cpu.stepper import Stepper
from deltaprop.cpu.trainer import Epochs, Trainer, TrainingJob, TrainingOptions

__all__ = [
    "LARGEST_COPY",
    "Derivatives",
    "Epochs",
    "Examples",
    "Group",
    "Predictor",
    "Stepper",
    "Trainer",
    "TrainingJob",
    "TrainingOptions",
    "compile_custom",
    "cores",
    "default_threads",
    "group_key",
    "group_size",
    "threads_for",
]
