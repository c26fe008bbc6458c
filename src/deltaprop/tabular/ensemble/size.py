"""Making a table model whose C export fits a chip's flash, by an upper bound on its size."""

from dataclasses import replace
from itertools import pairwise

from deltaprop.graph import embedding, footprint
from deltaprop.tabular.encoder import Encoder, Polyline
from deltaprop.tabular.ensemble.recipe import Recipe
from deltaprop.tabular.ensemble.settings import Settings

FLOAT, DOUBLE, INDEX = 4, 8, 4  # bytes
DATE_FEATURE = 1_200  # bytes of code
FEW_UNITS, BYTES_FOR_A_CELL = 32, 100


def shared_bytes(encoder: Encoder) -> int:
    """What does not depend on the networks."""
    total = footprint.code_bytes(0, len(encoder.inputs))
    total += DATE_FEATURE * len({each.feature for each in encoder.inputs if each.feature})
    for name, _, curve, _ in encoder.inputs:
        if words := encoder.vocabularies.get(name):
            total += sum(len(text.encode()) + 1 + INDEX + FLOAT for text in words.spellings())
        elif isinstance(curve, Polyline):
            total += 2 * DOUBLE * len(curve.xs)
    return total


def member_bytes(recipe: Recipe) -> int:
    weights = sum((fan_in + 1) * size for fan_in, size in pairwise(recipe.sizes))
    weights += embedding.offsets(recipe.embedded)[-1] + 5 * sum(map(len, recipe.embedded))
    return FLOAT * weights + footprint.LAYER * (len(recipe.sizes) - 1 + bool(recipe.embedded))


def shrink(
    recipe: Recipe, members: int, encoder: Encoder, settings: Settings
) -> tuple[Recipe, int]:
    """To within `max_bytes`: narrower down to a point, then fewer members, then narrower again."""
    assert settings.max_bytes is not None
    shared, (inputs, *hidden, outputs) = shared_bytes(encoder), recipe.sizes
    widths = range(hidden[0], 1, -1) if settings.hidden_layer_sizes is None else ()
    choices = [replace(recipe, sizes=(inputs, units, units, outputs)) for units in widths] or [
        recipe
    ]
    for each in choices:
        fitting = min((settings.max_bytes - shared) // member_bytes(each), members)
        if fitting >= (members if each.sizes[1] > FEW_UNITS and widths else 1):
            return each, fitting
    raise ValueError(
        f"max_bytes is {settings.max_bytes:,}, but this table needs "
        f"{shared + member_bytes(each):,}. Allow more, or ignore some columns, such as "
        "those with many categories."
    )


def leaves_room(encoder: Encoder, max_bytes: int) -> bool:
    """Whether its embeddings of numbers would leave most of the flash to the layers."""
    cells = sum(each.cells for each in encoder.inputs if each.column not in encoder.vocabularies)
    return BYTES_FOR_A_CELL * cells + 2 * shared_bytes(encoder) <= max_bytes
