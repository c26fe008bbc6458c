"""An exported C header against FANN's `fann_run`, both timed from C."""

import subprocess
import tempfile
from ctypes.util import find_library
from pathlib import Path

import numpy as np

import deltaprop as dp
from benchmarks import timing

PROGRAM = """
#include <stdio.h>
#include <time.h>
#include "net.h"

void *fann_create_standard(unsigned layers, ...);
void fann_set_activation_function_hidden(void *net, int function);
void fann_set_activation_function_output(void *net, int function);
float *fann_run(void *net, float *input);

enum { ROWS = 256, CALLS = 200000, SIGMOID = 3 };
static float rows[ROWS][16], output[26];

int main(void) {
    void *fann = fann_create_standard(4, 16, 70, 50, 26);
    fann_set_activation_function_hidden(fann, SIGMOID);
    fann_set_activation_function_output(fann, SIGMOID);
    for (int n = 0; n < ROWS * 16; n++) rows[n / 16][n % 16] = sinf(n);
    void (*volatile predict)(const float *, float *) = net_predict;  /* so none is left out */
    for (int turn = 0; turn < 2; turn++) {
        clock_t began = clock();
        for (int n = 0; n < CALLS; n++) {
            if (turn) fann_run(fann, rows[n % ROWS]); else predict(rows[n % ROWS], output);
        }
        printf("%f ", 1e6 * (clock() - began) / CLOCKS_PER_SEC / CALLS);
    }
    return 0;
}
"""


def run(options):
    if not (library := find_library("floatfann")):
        return "Skipped: FANN is not installed."
    with tempfile.TemporaryDirectory() as folder:
        dp.export(dp.Network([16, 70, 50, 26], "sigmoid", "sigmoid"), Path(folder, "net.h"))
        Path(folder, "main.c").write_text(PROGRAM)
        command = ["gcc", "-O3", "-march=native", "main.c", f"-l:{library}", "-lm"]
        subprocess.run(command, cwd=folder, check=True)
        runs = [
            subprocess.check_output(Path(folder, "a.out")).split() for _ in range(options.rounds)
        ]
    ours, theirs = map(timing.summarise, np.array(runs, float).T)
    row = ["16-70-50-26, sigmoid", ours, theirs, f"**{theirs.median / ours.median:.2f}x**"]
    return timing.table(["Network", "Header, µs", "`fann_run`, µs", "Lead"], [row])
