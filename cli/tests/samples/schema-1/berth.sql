-- A database of schema version 1. Never edit it: a new version gets a new sample.
BEGIN TRANSACTION;
CREATE TABLE records (
        kind TEXT NOT NULL,
        id TEXT NOT NULL,
        body TEXT NOT NULL,
        PRIMARY KEY (kind, id)
    ) STRICT;
INSERT INTO "records" VALUES('terminal','t_ended','{"terminal":{"id":"t_ended","incarnation":1,"state":"ended","spec":{"command":["sh","-c","seq 5; printf \"\\033[31mfailed\\033[m caf\\303\\251\\n\"; exit 7"],"cwd":"/","env":{},"key":"nightly","worktree":null},"title":"build","size":{"cols":20,"rows":4},"worker":{"host":"0123456789abcdef","boot":"00000000-0000-4000-8000-000000000000","pid":4242,"startTime":1000},"child":{"host":"0123456789abcdef","boot":"00000000-0000-4000-8000-000000000000","pid":4242,"startTime":1000},"tmpDir":null,"createdAt":"2025-01-01T12:00:27.052Z","endedAt":"2025-01-01T12:00:27.085Z","closedAt":null,"exit":{"cause":"exited","code":7,"signal":null}}}');
INSERT INTO "records" VALUES('tab','tab_395djpmkpv','{"tab":{"id":"tab_395djpmkpv","worktree":null,"position":0,"title":null,"root":{"type":"split","id":"s_cayv5jbpyf","direction":"right","ratio":0.5,"first":{"type":"terminal","id":"t_ended"},"second":{"type":"terminal","id":"t_running"}},"createdAt":"2025-01-01T12:00:27.052Z"}}');
INSERT INTO "records" VALUES('terminal','t_running','{"terminal":{"id":"t_running","incarnation":1,"state":"running","spec":{"command":["cat"],"cwd":"/","env":{},"key":"d9b3d740b18fb19c957ba4c6a5f38d40","worktree":null},"title":null,"size":{"cols":120,"rows":40},"worker":{"host":"0123456789abcdef","boot":"00000000-0000-4000-8000-000000000000","pid":4242,"startTime":1000},"child":{"host":"0123456789abcdef","boot":"00000000-0000-4000-8000-000000000000","pid":4242,"startTime":1000},"tmpDir":"/nonexistent/berth-t_running-1","createdAt":"2025-01-01T12:00:27.274Z","endedAt":null,"closedAt":null,"exit":null}}');
INSERT INTO "records" VALUES('terminal','t_closed','{"terminal":{"id":"t_closed","incarnation":1,"state":"ended","spec":{"command":["cat"],"cwd":"/","env":{},"key":"97133a459cc60d2afb578fa377aa82ea","worktree":null},"title":null,"size":{"cols":20,"rows":4},"worker":{"host":"0123456789abcdef","boot":"00000000-0000-4000-8000-000000000000","pid":4242,"startTime":1000},"child":{"host":"0123456789abcdef","boot":"00000000-0000-4000-8000-000000000000","pid":4242,"startTime":1000},"tmpDir":null,"createdAt":"2025-01-01T12:00:27.393Z","endedAt":"2025-01-01T12:00:27.511Z","closedAt":"2025-01-01T12:00:27.507Z","exit":{"cause":"closed","code":null,"signal":"SIGINT"}}}');
INSERT INTO "records" VALUES('token','k_viewer','{"token":{"access":{"id":"k_viewer","name":null,"readOnly":true,"terminal":null,"createdAt":"2025-01-01T12:00:27.711Z","expiresAt":null},"hash":"M7cWhEH20tCW8ULCfnqQxuCsp502erjOil1kZcbvNYg","revokedAt":null}}');
CREATE TABLE screens (
        saved INTEGER PRIMARY KEY,
        terminal TEXT NOT NULL UNIQUE,
        body BLOB NOT NULL
    ) STRICT;
INSERT INTO "screens" VALUES(1,'t_ended',X'D4000000F290000000747B22666F726D6174223A312C2273697A65223A7B22636F6C73223A32302C22726F7773223A347D2C226F6666736574223A33372C2266697273744C696E65223A302C22637572736F724C696E65223A362C22726F7773223A5B2234222C2235222C226661696C656420636166C3A9222C22225D7D0000003C1B5B48310D0A320D0A330D0A340D0A350D0A1B5B303B33316D6661696C65641B5B306D3300F4120D0A1B5B343B31481B5B3F3235681B5B32306C00000018310A320A330A340A350A6000606166C3A90A0A');
INSERT INTO "screens" VALUES(2,'t_closed',X'8C000000F132000000657B22666F726D6174223A312C2273697A65223A7B22636F6C73223A32302C22726F7773223A347D2C226F6666736574223A302C2266697273744C696E650E0065637572736F720F00023200445B22222C0300B05D7D0000001A1B5B480D0A0200F0071B5B313B31481B5B3F3235681B5B32306C000000010A');
COMMIT;
PRAGMA user_version = 1;
