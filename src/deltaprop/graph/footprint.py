"""How much flash a model's exported C code takes, beside its constants."""

LIBRARY, LAYER, INPUT = 2_400, 560, 80  # bytes, as measured for an ATmega328P with -Os


def code_bytes(layers: int, encoded_inputs: int) -> int:
    """With the floating-point routines that it calls. Only a table model encodes inputs."""
    return LIBRARY * (2 if encoded_inputs else 1) + LAYER * layers + INPUT * encoded_inputs
