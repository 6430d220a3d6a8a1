"""Run a trained network on Loihi 2. This has never run on silicon.

It needs Intel's Lava extension and a board. With --simulate, the same graph of stock Processes
runs on the simulator.
"""

import argparse
import sys

import neurograph

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", help="the folder of a run")
parser.add_argument("--limit", type=int, default=200, help="test nodes to run")
parser.add_argument("--simulate", action="store_true")
arguments = parser.parse_args()

run = neurograph.open_run(arguments.folder)
print(f"It takes at least {run.report['fit']['loihi2']['cores']} cores.")
for broken in run.report["fit"]["loihi2"]["violations"]:
    print(f"Does not fit: {broken['limit']} is {broken['value']}; {broken['fix']}.")

backend = "lava" if arguments.simulate else "loihi2"
try:
    check = neurograph.simulate(run, backend, layout="chip", limit=arguments.limit)[backend]
except neurograph.InputError as error:
    sys.exit(str(error))
print(f"{check['nodes']} nodes ran, and {check['mismatched_spikes']} spikes differ.")
sys.exit(check["fault"] or not check["passed"])
