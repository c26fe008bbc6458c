"""Compiling all that the controls can ask for, so that none of them has to wait for it."""

from deltaprop.inspection.playground.controls import ACTIVATIONS, Design, Learning
from deltaprop.inspection.playground.lessons import LESSONS
from deltaprop.rules.optimizers import SGD


def warm_up() -> None:
    for kind in LESSONS.values():
        for choice in ACTIVATIONS.values():
            lesson = kind(Design([6, 4], choice.rule(), 0), {"shape": "xor", "start": [1, 1]})
            for momentum, batch in ((0.5, 1), (0.5, 10), (0, 1), (0, 10)):
                learning = Learning(SGD(1e-3, momentum), batch)
                lesson.step(learning, 0)
            lesson.view()
            lesson.walk(learning, 0, 1, 0)
