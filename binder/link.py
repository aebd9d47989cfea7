"""Prints the Binder links of this clone's public repository.

python binder/link.py [REMOTE]
"""

import re
import subprocess
import sys
from urllib.parse import quote, urlencode

PAGES = {
    "JupyterLab with the examples": "lab/tree/examples/climate.ipynb",
    "The app alone": "h5nc/?file=examples/data/climate.nc",
}


def launch_address(remote: str) -> str:
    """Binder clones anonymously over HTTPS, so a user's name, a password and SSH's port are left out."""
    found = re.fullmatch(r"https?://(?:[^/]*@)?([^/]+)/(.+?)(?:\.git)?/?", remote) or re.fullmatch(
        r"(?:ssh://)?[^/@]+@([^/:]+)(?::\d+/|[:/])(.+?)(?:\.git)?/?", remote
    )
    if not found:
        sys.exit("Binder needs a public repository, and this clone's remote is not one. Push it somewhere first.")
    host, path = found.groups()
    spec = f"gh/{path}" if host == "github.com" else f"git/{quote(f'https://{host}/{path}.git', safe='')}"
    return f"https://mybinder.org/v2/{spec}/HEAD"


if __name__ == "__main__":
    asked = subprocess.run(["git", "remote", "get-url", *(sys.argv[1:2] or ["origin"])], capture_output=True, text=True)
    address = launch_address(asked.stdout.strip())
    for title, page in PAGES.items():
        print(f"{title}: {address}?{urlencode({'urlpath': page})}")
