-- A pairing that has made the connection in recording.txt. Never edit either.
BEGIN TRANSACTION;
CREATE TABLE records (
        kind TEXT NOT NULL,
        id TEXT NOT NULL,
        body TEXT NOT NULL,
        PRIMARY KEY (kind, id)
    ) STRICT;
INSERT INTO "records" VALUES('key','server','{"serverKey":[7,7,7,7,7,7,7,7,7,7,7,7,7,7,7,7,7,7,7,7,7,7,7,7,7,7,7,7,7,7,7,7]}');
INSERT INTO "records" VALUES('token','k_laptop','{"token":{"access":{"id":"k_laptop","name":"laptop","readOnly":false,"terminal":null,"createdAt":"2025-01-01T12:00:27.711Z","expiresAt":null},"hash":"K7gNU3sdo-OL0wNhqoVWhr3g6s1xYv72ol_pe_Unols","revokedAt":null}}');
INSERT INTO "records" VALUES('connections','k_laptop-165','{"connections":{"token":"k_laptop","bucket":165,"fingerprints":"pS/MPO4T5N0="}}');
CREATE TABLE screens (
        saved INTEGER PRIMARY KEY,
        terminal TEXT NOT NULL UNIQUE,
        body BLOB NOT NULL
    ) STRICT;
COMMIT;
PRAGMA user_version = 1;
