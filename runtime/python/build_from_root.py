"""A build backend that hands the work to Hatchling at the root of the repository."""

import os
from pathlib import Path

from hatchling.build import *  # noqa: F403

os.chdir(Path(__file__).resolve().parents[2])
