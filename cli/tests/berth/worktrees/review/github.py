"""A mock of GitHub's GraphQL API on a unix socket: `github.py FOLDER`. It ends with its standard input.

It logs each query in FOLDER/queries. FOLDER/verdict holds the state of every pull request, that of
its checks, and how much of the quota is left.
"""
import json
import re
import socketserver
import sys
import threading
from http.server import BaseHTTPRequestHandler
from pathlib import Path

folder = Path(sys.argv[1])
opened = []


def answer(query, variables):
    if "createPullRequest" in query:
        url = f"https://github.com/shop/app/pull/{len(opened) + 1}"
        opened.append({**variables["input"], "id": url, "url": url, "state": "OPEN", "isCrossRepository": False})
        (folder / "opened").write_text(json.dumps(opened))
        return {"createPullRequest": {"pullRequest": opened[-1]}}
    if "pullRequests(" in query:
        head = variables.get("headBranch") or variables.get("headRefName")
        nodes = [it for it in opened if it["headRefName"] == head]
        return {"repository": {"pullRequests": {"nodes": nodes, "totalCount": len(nodes)}}}
    if "rateLimit" in query:
        state, checks, remaining = (folder / "verdict").read_text().split()
        commits = {"nodes": [{"commit": {"statusCheckRollup": {"state": checks}}}]}
        request = {"request": {"state": state, "draft": False, "commits": commits}}
        quota = {"limit": 5000, "remaining": int(remaining), "resetAt": "2999-01-01T00:00:00Z"}
        return {**dict.fromkeys(re.findall(r"(r\d+): repository", query), request), "rateLimit": quota}
    repository = {"id": "R", "name": "app", "owner": {"login": "shop"}, "defaultBranchRef": {"name": "main"}}
    repository["viewerPermission"] = "WRITE"
    return {"repository": repository, "repo_000": repository, "viewer": {"login": "shop"}}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["content-length"])))
        with open(folder / "queries", "a") as log:
            print(json.dumps(asked["query"]), file=log)
        body = json.dumps({"data": answer(asked["query"], asked.get("variables"))}).encode()
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


server = socketserver.UnixStreamServer(str(folder / "socket"), Handler)
threading.Thread(target=server.serve_forever, daemon=True).start()
sys.stdin.read()
