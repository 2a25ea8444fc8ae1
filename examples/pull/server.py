"""Pulls invoices from Weir at its own pace, with Python's standard library alone."""

import base64
import json
import os
import sys
import time
import urllib.error
import urllib.request

QUEUE = os.environ.get("WEIR_SERVER", "http://127.0.0.1:8080") + "/v1/queues/invoices"
TOKEN = os.environ.get("WEIR_TOKEN")


def post(path, body):
    request = urllib.request.Request(QUEUE + path, json.dumps(body).encode(), {"Content-Type": "application/json"})
    if TOKEN:
        request.add_header("Authorization", "Bearer " + TOKEN)
    with urllib.request.urlopen(request, timeout=60) as reply:
        return json.loads(reply.read() or "{}")


def send_invoice(invoice):
    """The business logic. Work that takes longer than the queue's lease must post to /extend."""
    print("sent invoice", json.dumps(invoice["number"]), flush=True)


def work(job):
    lease = "/leases/" + job["lease"]
    try:
        send_invoice(json.loads(base64.b64decode(job["payload_base64"])))
    except (ValueError, KeyError, TypeError) as error:
        post(lease + "/fail", {"error": repr(error), "permanent": True})  # no retry can mend the job
    except OSError as error:
        post(lease + "/fail", {"error": repr(error)})
    else:
        post(lease + "/done", {})


def main():
    while True:
        try:
            for job in post("/leases", {"max": 1, "wait": "20s"})["jobs"]:
                work(job)
        except urllib.error.HTTPError as error:
            detail = error.read().decode(errors="replace")
            if error.code < 500 and error.code != 409:  # 409: the lease lapsed, and the job will come again
                sys.exit(detail)
            print(detail, file=sys.stderr)
            time.sleep(1)
        except OSError as error:
            print("Weir is away:", error, file=sys.stderr)
            time.sleep(1)


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        pass
