"""`health.py URL` exits 0 while the service answers; `health.py URL NAME`, while that worker takes jobs."""

import sys

import httpx

url, *names = sys.argv[1:]
try:
    reply = httpx.get(url + ("/api/v1/workers" if names else "/healthz"), trust_env=False).raise_for_status()
except httpx.HTTPError as error:
    sys.exit(f"{url}: {error}")
for name in names:
    # A machine with several GPUs has a worker for each: NAME/0, NAME/1.
    states = {each["state"] for each in reply.json()["workers"] if each["name"].split("/")[0] == name}
    if states.isdisjoint(("idle", "busy")):
        sys.exit(f"worker {name} is {', '.join(sorted(states)) or 'not there'}.")
