BEGIN TRANSACTION;
CREATE TABLE toolhaft_calls (call_key TEXT PRIMARY KEY, request_id TEXT NOT NULL);
INSERT INTO "toolhaft_calls" VALUES('8a5ca5f770031ca11e5a6d5d136c35b7ae95eb5d6d29ab2db90a3eda0b39f048','req_58993d5a2993e853845466b7');
INSERT INTO "toolhaft_calls" VALUES('a1eb16ccced1b37aad3caa4686126634d835cab0ca1bdc337646e14f877573fa','req_551b0413a30fda5d42a3f7d8');
INSERT INTO "toolhaft_calls" VALUES('f63471876c0fb878c42ec7284a9bbcd1d52e1b5472f2085307bf3ac57c2fbc24','req_34ef6b89f974e2231d71720d');
INSERT INTO "toolhaft_calls" VALUES('782a23cf72090c26c5222814e36239648f37e386e6165ec952826a1d062f361c','req_30c2e0cc410f1896933f45a8');
INSERT INTO "toolhaft_calls" VALUES('4f442d7421ec65328d470ce7ca78c7947212c5fb80099a3ab604dd07d0f7a9d0','req_a80d199aafb8c3c2455dbbea');
CREATE TABLE toolhaft_feed (position BIGINT PRIMARY KEY, type TEXT NOT NULL, request_id TEXT NOT NULL);
INSERT INTO "toolhaft_feed" VALUES(1,'requested','req_58993d5a2993e853845466b7');
INSERT INTO "toolhaft_feed" VALUES(2,'requested','req_551b0413a30fda5d42a3f7d8');
INSERT INTO "toolhaft_feed" VALUES(3,'approved','req_551b0413a30fda5d42a3f7d8');
INSERT INTO "toolhaft_feed" VALUES(4,'requested','req_34ef6b89f974e2231d71720d');
INSERT INTO "toolhaft_feed" VALUES(5,'approved','req_34ef6b89f974e2231d71720d');
INSERT INTO "toolhaft_feed" VALUES(6,'requested','req_30c2e0cc410f1896933f45a8');
INSERT INTO "toolhaft_feed" VALUES(7,'denied','req_30c2e0cc410f1896933f45a8');
INSERT INTO "toolhaft_feed" VALUES(8,'requested','req_a80d199aafb8c3c2455dbbea');
INSERT INTO "toolhaft_feed" VALUES(9,'approved','req_a80d199aafb8c3c2455dbbea');
CREATE TABLE toolhaft_format (version INTEGER NOT NULL, secret TEXT NOT NULL);
INSERT INTO "toolhaft_format" VALUES(1,'02e087b1950df751e91834cb85f7e459995e58f6b7adb2e8d857a2ee14200f42');
CREATE TABLE toolhaft_records (
    space TEXT NOT NULL, name TEXT NOT NULL, value TEXT NOT NULL, written_at DOUBLE PRECISION,
    PRIMARY KEY (space, name)
);
INSERT INTO "toolhaft_records" VALUES('notes','first','kept',1.79890834197318100935e+09);
CREATE TABLE toolhaft_requests (
    id TEXT PRIMARY KEY, status TEXT NOT NULL, created_at DOUBLE PRECISION NOT NULL,
    expires_at DOUBLE PRECISION NOT NULL, decided_at DOUBLE PRECISION,
    tool TEXT NOT NULL, tenant TEXT, user_id TEXT, run_id TEXT, thread_id TEXT, call_id TEXT,
    arguments TEXT NOT NULL, summary TEXT, details TEXT NOT NULL, decision TEXT, result TEXT,
    intent TEXT, hidden TEXT, turn TEXT, parked INTEGER NOT NULL
);
INSERT INTO "toolhaft_requests" VALUES('req_58993d5a2993e853845466b7','pending',1.79890834181953668596e+09,4.95250834181953620899e+09,NULL,'refund','acme','ann','run','chat','pending','{"order": "pending", "amount": 250.0}',NULL,'{"description": "Refund an order.", "schema": {"type": "object", "properties": {"order": {"type": "string"}, "amount": {"type": "number"}}, "required": ["order", "amount"], "additionalProperties": false}, "source": "{\"order\":\"pending\",\"amount\":250}", "place": ["message", 0], "requester": ["acme", "ann"], "idempotency_key": "6a7ef35b552772f492a079d70b8cb9f6", "allow_self_approval": false}',NULL,NULL,'d7c9f1290d87e25cb560e51357d8f5bc20298977ada82f5b42bd50cfe49e6c82','eef54ddaf727fd1c15176647feb2116b88d59da558310c2140defd258b697b64','["run","message"]',1);
INSERT INTO "toolhaft_requests" VALUES('req_551b0413a30fda5d42a3f7d8','approved',1.79890834188725972178e+09,4.95250834190206909186e+09,1.79890834190206885334e+09,'refund','acme','ann','run','chat','approved','{"order": "approved", "amount": 250.0}',NULL,'{"description": "Refund an order.", "schema": {"type": "object", "properties": {"order": {"type": "string"}, "amount": {"type": "number"}}, "required": ["order", "amount"], "additionalProperties": false}, "source": "{\"order\":\"approved\",\"amount\":250}", "place": ["message", 0], "requester": ["acme", "ann"], "idempotency_key": "2ad66ec14cff41f770758aafb3dbdfe4", "allow_self_approval": false}','{"approved": true, "reason": null, "edited_args": null, "reviewer": "lead"}',NULL,'5dc2029d8ee26031ac58120cb7dc5cc09af744c774f6269f5058a0d1686a3f17','eef54ddaf727fd1c15176647feb2116b88d59da558310c2140defd258b697b64','["run","message"]',1);
INSERT INTO "toolhaft_requests" VALUES('req_34ef6b89f974e2231d71720d','approved',1.79890834190969705575e+09,4.95250834192347717289e+09,1.79890834192347836501e+09,'refund','acme','ann','run','chat','edited','{"order": "edited", "amount": 250.0}',NULL,'{"description": "Refund an order.", "schema": {"type": "object", "properties": {"order": {"type": "string"}, "amount": {"type": "number"}}, "required": ["order", "amount"], "additionalProperties": false}, "source": "{\"order\":\"edited\",\"amount\":250}", "place": ["message", 0], "requester": ["acme", "ann"], "idempotency_key": "df6023872e06c3caf4b85cf05cff92ee", "allow_self_approval": false}','{"approved": true, "reason": null, "edited_args": {"order": "edited", "amount": 100}, "reviewer": "lead"}',NULL,'1257dcca3a867ce4b89bae4ef653e9207d91115cdeeb97d838332ed5c010a66a','eef54ddaf727fd1c15176647feb2116b88d59da558310c2140defd258b697b64','["run","message"]',1);
INSERT INTO "toolhaft_requests" VALUES('req_30c2e0cc410f1896933f45a8','denied',1.79890834192544126508e+09,4.95250834193665504445e+09,1.79890834193665409088e+09,'refund','acme','ann','run','chat','denied','{"order": "denied", "amount": 250.0}',NULL,'{"description": "Refund an order.", "schema": {"type": "object", "properties": {"order": {"type": "string"}, "amount": {"type": "number"}}, "required": ["order", "amount"], "additionalProperties": false}, "source": "{\"order\":\"denied\",\"amount\":250}", "place": ["message", 0], "requester": ["acme", "ann"], "idempotency_key": "832b70ff4dad4f22d904729ff360aee9", "allow_self_approval": false}','{"approved": false, "reason": "Too late.", "edited_args": null, "reviewer": "lead"}',NULL,'9f71f9da425b2e8db0617d2d7ae83c4651e354e1ab742b882979982793f9316e','eef54ddaf727fd1c15176647feb2116b88d59da558310c2140defd258b697b64','["run","message"]',1);
INSERT INTO "toolhaft_requests" VALUES('req_a80d199aafb8c3c2455dbbea','done',1.79890834194698023794e+09,4.95250834195638942698e+09,1.7989083419563896656e+09,'refund','acme','ann','run','chat','done','{"order": "done", "amount": 250.0}',NULL,'{"description": "Refund an order.", "schema": {"type": "object", "properties": {"order": {"type": "string"}, "amount": {"type": "number"}}, "required": ["order", "amount"], "additionalProperties": false}, "source": "{\"order\":\"done\",\"amount\":250}", "place": ["message", 0], "requester": ["acme", "ann"], "idempotency_key": "3679e4e23b641fb16ee8f6df77f27ec1", "allow_self_approval": false}','{"approved": true, "reason": null, "edited_args": null, "reviewer": "lead"}','{"value": "250 on done for acct-7", "text": "250 on done for acct-7", "error": null, "artifact": null, "parts": [], "return_direct": false, "edited_args": null, "notes": []}','98087a29debf0b0932f167d5640c0108aa6ac9ecec368ade78ffeb5257aa5236','eef54ddaf727fd1c15176647feb2116b88d59da558310c2140defd258b697b64','["run","message"]',0);
CREATE INDEX toolhaft_requests_by_age ON toolhaft_requests (created_at);
CREATE INDEX toolhaft_requests_by_tenant ON toolhaft_requests (tenant, created_at);
CREATE INDEX toolhaft_requests_by_status ON toolhaft_requests (status, created_at);
CREATE INDEX toolhaft_requests_parked ON toolhaft_requests (intent) WHERE parked = 1;
COMMIT;
