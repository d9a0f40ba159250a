"""Runs the stages of `fxpart stages -k 2 --emit FOLDER --chain` as one process each.

torchrun --nproc-per-node 2 run_pipeline.py FOLDER inputs.pt results.pt
"""

import json
import sys
from pathlib import Path

import torch
import torch.distributed as dist
from torch.distributed.pipelining import PipelineStage, ScheduleGPipe

folder, inputs, results = map(Path, sys.argv[1:])
dist.init_process_group("gloo")
rank, count = dist.get_rank(), dist.get_world_size()
step = json.loads((folder / "plan.json").read_text())["steps"][rank]
module = torch.export.load(folder / step["file"]).module()

# Each of the two microbatches has the shape that the program was exported with.
schedule = ScheduleGPipe(PipelineStage(module, rank, count, torch.device("cpu")), n_microbatches=2)
with torch.no_grad():
    outputs = schedule.eval(*torch.load(inputs)) if rank == 0 else schedule.eval()
if rank == count - 1:
    torch.save(outputs, results)
dist.destroy_process_group()
