"""The explorer in a Panel app of your own:  panel serve examples/app.py"""

from pathlib import Path

import explorer
from explorer.hosts.demo import write_demo

climate, _ = write_demo(Path(__file__).parent / "data")
explorer.explore(climate, "/t2m", projection="robinson").servable("A year of weather")
