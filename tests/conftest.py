import os

os.environ["CI"] = "true"  # keeps OpenVINO's telemetry off
