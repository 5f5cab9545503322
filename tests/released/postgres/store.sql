CREATE TABLE public.toolhaft_calls (
    call_key text NOT NULL,
    request_id text NOT NULL
);
CREATE TABLE public.toolhaft_feed (
    "position" bigint NOT NULL,
    type text NOT NULL,
    request_id text NOT NULL
);
CREATE TABLE public.toolhaft_format (
    version integer NOT NULL,
    secret text NOT NULL
);
CREATE TABLE public.toolhaft_records (
    space text NOT NULL,
    name text NOT NULL,
    value text NOT NULL,
    written_at double precision
);
CREATE TABLE public.toolhaft_requests (
    id text NOT NULL,
    status text NOT NULL,
    created_at double precision NOT NULL,
    expires_at double precision NOT NULL,
    decided_at double precision,
    tool text NOT NULL,
    tenant text,
    user_id text,
    run_id text,
    thread_id text,
    call_id text,
    arguments text NOT NULL,
    summary text,
    details text NOT NULL,
    decision text,
    result text,
    intent text,
    hidden text,
    turn text,
    parked integer NOT NULL
);
INSERT INTO public.toolhaft_calls VALUES ('374d8ce41fe843bf68ee57f036b7537035a9fac1206fad0968dacfa788923d07', 'req_af6fa23abc27ce82988d4ce7');
INSERT INTO public.toolhaft_calls VALUES ('bfe2997e1e5f990de47f674d9edd94cd4a7dc179f40a77b17567ecfece6a6d2b', 'req_a3fbb4c4e625fe47599a5ec1');
INSERT INTO public.toolhaft_calls VALUES ('88c61febb67735b4804c4d7cfdec01e3b549b65d2ec2d82302e37fc507b6ad51', 'req_21a5438d78d7d4ce460710dd');
INSERT INTO public.toolhaft_calls VALUES ('015cfbb5e5d31c1ca8cb8e73091a77ad4a31b87ea8dea36119303c4523d0f794', 'req_1f4b90875dce5e06d7589008');
INSERT INTO public.toolhaft_calls VALUES ('3d8c21371ae6f3022f818217cb5736a100b2a1f82387a8deba6e328492f3b2eb', 'req_9eef8c5a007c1bbf79507cd7');
INSERT INTO public.toolhaft_calls VALUES ('4a91d1f9a27fd2b5bf9909a5908afe544b1344f49eed14b264d07e8279c775b2', 'req_a59a0241ab309bd59430a897');
INSERT INTO public.toolhaft_calls VALUES ('82c699199585ffe592780a148167ce71d0ad31f948fd83014ad5772a9687354d', 'req_de5c5da734a0f145f020e15e');
INSERT INTO public.toolhaft_calls VALUES ('d5a064505d1618b90c078da6363aacf46cd93a4d74770ae77c91b0f537212a83', 'req_289ea8acde1da7cc83816dd9');
INSERT INTO public.toolhaft_feed VALUES (1, 'requested', 'req_af6fa23abc27ce82988d4ce7');
INSERT INTO public.toolhaft_feed VALUES (2, 'requested', 'req_a3fbb4c4e625fe47599a5ec1');
INSERT INTO public.toolhaft_feed VALUES (3, 'requested', 'req_21a5438d78d7d4ce460710dd');
INSERT INTO public.toolhaft_feed VALUES (4, 'requested', 'req_1f4b90875dce5e06d7589008');
INSERT INTO public.toolhaft_feed VALUES (5, 'approved', 'req_a3fbb4c4e625fe47599a5ec1');
INSERT INTO public.toolhaft_feed VALUES (6, 'approved', 'req_21a5438d78d7d4ce460710dd');
INSERT INTO public.toolhaft_feed VALUES (7, 'approved', 'req_1f4b90875dce5e06d7589008');
INSERT INTO public.toolhaft_feed VALUES (8, 'requested', 'req_9eef8c5a007c1bbf79507cd7');
INSERT INTO public.toolhaft_feed VALUES (9, 'requested', 'req_a59a0241ab309bd59430a897');
INSERT INTO public.toolhaft_feed VALUES (10, 'approved', 'req_9eef8c5a007c1bbf79507cd7');
INSERT INTO public.toolhaft_feed VALUES (11, 'requested', 'req_de5c5da734a0f145f020e15e');
INSERT INTO public.toolhaft_feed VALUES (12, 'requested', 'req_289ea8acde1da7cc83816dd9');
INSERT INTO public.toolhaft_feed VALUES (13, 'approved', 'req_de5c5da734a0f145f020e15e');
INSERT INTO public.toolhaft_feed VALUES (14, 'approved', 'req_289ea8acde1da7cc83816dd9');
INSERT INTO public.toolhaft_format VALUES (1, '9b54035739c0b5019b659b6074bc2cbdf35854dde8f5f1aaf3abc84dd79c3d0d');
INSERT INTO public.toolhaft_records VALUES ('flow-run:paused', '000000000000', '{"kind": "started", "run": {"version": 1, "flow": "return", "fingerprint": "d657e78f0ddc3ffbb53bf05cfef8f5e1", "origin": {"run_id": "paused", "key": "a34ed6cfa8ac52052c266d42", "tenant": "acme", "user": "zo\u00eb", "thread_id": null}, "state": {"refunds": [], "closed": false}, "position": {"step": 0, "ready": ["START"], "waiting": [], "loops": {}, "visits": {}, "denial": null}, "finished": [], "pending": [], "writes": {}}}', 1798918646.5297282);
INSERT INTO public.toolhaft_records VALUES ('flow-run:paused', '000000000001', '{"kind": "step", "visits": [{"node": "START", "writes": {}}]}', 1798918646.5316224);
INSERT INTO public.toolhaft_records VALUES ('flow-nodes:a34ed6cfa8ac52052c266d42', 'd7696ca6152e1a04265ff709da9d530c', '{"arguments": "{\"order\":\"lamp\",\"amount\":5}"}', 1798918646.5484412);
INSERT INTO public.toolhaft_records VALUES ('flow-run:paused', '000000000002', '{"kind": "paused", "step": 1, "visits": [], "pending": ["req_9eef8c5a007c1bbf79507cd7", "req_a59a0241ab309bd59430a897"]}', 1798918646.552845);
INSERT INTO public.toolhaft_records VALUES ('flow-run:paused', '000000000003', '{"kind": "resumed"}', 1798918646.5598676);
INSERT INTO public.toolhaft_records VALUES ('flow-nodes:a34ed6cfa8ac52052c266d42', '893785bec021891e2f8947747eb8b23e', '{"arguments": "{\"order\":\"kettle\",\"amount\":5}"}', 1798918646.5709903);
INSERT INTO public.toolhaft_records VALUES ('flow-nodes:a34ed6cfa8ac52052c266d42', '3d9b119264d8bed738764d8176d88c3c', '{"count": 2, "finished": [0], "results": ["5 on lamp for none"]}', 1798918646.5723233);
INSERT INTO public.toolhaft_records VALUES ('flow-run:paused', '000000000004', '{"kind": "paused", "step": 1, "visits": [], "pending": ["req_a59a0241ab309bd59430a897"]}', 1798918646.5753489);
INSERT INTO public.toolhaft_records VALUES ('flow-run:failed', '000000000000', '{"kind": "started", "run": {"version": 1, "flow": "return", "fingerprint": "d657e78f0ddc3ffbb53bf05cfef8f5e1", "origin": {"run_id": "failed", "key": "2e62488fb424e9eea73ce8b5", "tenant": "acme", "user": "zo\u00eb", "thread_id": null}, "state": {"refunds": [], "closed": false}, "position": {"step": 0, "ready": ["START"], "waiting": [], "loops": {}, "visits": {}, "denial": null}, "finished": [], "pending": [], "writes": {}}}', 1798918646.576209);
INSERT INTO public.toolhaft_records VALUES ('flow-run:failed', '000000000001', '{"kind": "step", "visits": [{"node": "START", "writes": {}}]}', 1798918646.5790048);
INSERT INTO public.toolhaft_records VALUES ('flow-nodes:2e62488fb424e9eea73ce8b5', '6a3f7efee03a61231eecdccf121eab05', '{"arguments": "{\"order\":\"lamp\",\"amount\":5}"}', 1798918646.5883813);
INSERT INTO public.toolhaft_records VALUES ('flow-run:failed', '000000000002', '{"kind": "paused", "step": 1, "visits": [], "pending": ["req_de5c5da734a0f145f020e15e", "req_289ea8acde1da7cc83816dd9"]}', 1798918646.5919485);
INSERT INTO public.toolhaft_records VALUES ('flow-run:failed', '000000000003', '{"kind": "resumed"}', 1798918646.5965915);
INSERT INTO public.toolhaft_records VALUES ('flow-nodes:2e62488fb424e9eea73ce8b5', '1ab72455502cf097916a81306886d8a9', '{"arguments": "{\"order\":\"kettle\",\"amount\":5}"}', 1798918646.609323);
INSERT INTO public.toolhaft_records VALUES ('flow-nodes:2e62488fb424e9eea73ce8b5', '90d071c4cf26b2c5abb386f00f441c31', '{"count": 2, "finished": [0], "results": ["5 on lamp for none"]}', 1798918646.6107001);
INSERT INTO public.toolhaft_records VALUES ('flow-run:failed', '000000000004', '{"kind": "paused", "step": 1, "visits": [], "pending": ["req_289ea8acde1da7cc83816dd9"]}', 1798918646.6155686);
INSERT INTO public.toolhaft_records VALUES ('flow-run:failed', '000000000005', '{"kind": "resumed"}', 1798918646.617662);
INSERT INTO public.toolhaft_records VALUES ('flow-run:failed', '000000000006', '{"kind": "step", "visits": [{"node": "refund", "writes": {"refunds": ["5 on lamp for none", "5 on kettle for none"]}}]}', 1798918646.6251771);
INSERT INTO public.toolhaft_records VALUES ('flow-run:failed', '000000000007', '{"kind": "released", "step": 2, "visits": []}', 1798918646.6298044);
INSERT INTO public.toolhaft_requests VALUES ('req_af6fa23abc27ce82988d4ce7', 'pending', 1798918645.8948486, 4952518645.894849, NULL, 'refund', 'acme', 'zoë', 'run', 'chat', 'pending', '{"order": "pending", "amount": 250}', NULL, '{"description": "Refund an order.", "schema": {"type": "object", "properties": {"order": {"type": "string"}, "amount": {"type": "integer"}}, "required": ["order", "amount"], "additionalProperties": false}, "source": "{\"order\":\"pending\",\"amount\":250}", "place": ["message", 0], "requester": ["acme", "zo\u00eb"], "idempotency_key": "4eacbef4da678c137dbf5ad00ed4de96", "allow_self_approval": false}', NULL, NULL, '75dcc4c584ea79002b7e642522738c44191bd16621d13628aeb3cf26b9981475', '760276db871914bac820bb044d33ad644ce9a2fd10a7eff4df9db0113ddb12c4', '["run","message"]', 1);
INSERT INTO public.toolhaft_requests VALUES ('req_a3fbb4c4e625fe47599a5ec1', 'approved', 1798918645.9047537, 4952518645.917462, 1798918645.9174619, 'refund', 'acme', 'zoë', 'run', 'chat', 'approved', '{"order": "approved", "amount": 250}', NULL, '{"description": "Refund an order.", "schema": {"type": "object", "properties": {"order": {"type": "string"}, "amount": {"type": "integer"}}, "required": ["order", "amount"], "additionalProperties": false}, "source": "{\"order\":\"approved\",\"amount\":250}", "place": ["message", 0], "requester": ["acme", "zo\u00eb"], "idempotency_key": "67e25966ed627961fa926ba1bd857534", "allow_self_approval": false}', '{"approved": true, "reason": null, "edited_args": null, "reviewer": "lead"}', NULL, '3a27867926b2352d36536f38d52dc7baadf3fff088ff8b12ddf92b5fb5d917de', '760276db871914bac820bb044d33ad644ce9a2fd10a7eff4df9db0113ddb12c4', '["run","message"]', 1);
INSERT INTO public.toolhaft_requests VALUES ('req_21a5438d78d7d4ce460710dd', 'done', 1798918645.9084857, 4952518645.918526, 1798918645.9185255, 'refund', 'acme', 'zoë', 'run', 'chat', 'done', '{"order": "done", "amount": 250}', NULL, '{"description": "Refund an order.", "schema": {"type": "object", "properties": {"order": {"type": "string"}, "amount": {"type": "integer"}}, "required": ["order", "amount"], "additionalProperties": false}, "source": "{\"order\":\"done\",\"amount\":250}", "place": ["message", 0], "requester": ["acme", "zo\u00eb"], "idempotency_key": "e433471577f96f89135765aa1f388652", "allow_self_approval": false}', '{"approved": true, "reason": null, "edited_args": null, "reviewer": "lead"}', '{"value": "250 on done for acct-7", "text": "250 on done for acct-7", "error": null, "artifact": null, "parts": [], "return_direct": false, "edited_args": null, "notes": []}', 'd3821ebcbc728b71a3400455d592735b5faf63dbf580d94cb2b31a51acbcd84e', '760276db871914bac820bb044d33ad644ce9a2fd10a7eff4df9db0113ddb12c4', '["run","message"]', 0);
INSERT INTO public.toolhaft_requests VALUES ('req_1f4b90875dce5e06d7589008', 'running', 1798918645.913101, 4952518645.919978, 1798918645.9199781, 'refund', 'acme', 'zoë', 'run', 'chat', 'unknown', '{"order": "unknown", "amount": 250}', NULL, '{"description": "Refund an order.", "schema": {"type": "object", "properties": {"order": {"type": "string"}, "amount": {"type": "integer"}}, "required": ["order", "amount"], "additionalProperties": false}, "source": "{\"order\":\"unknown\",\"amount\":250}", "place": ["message", 0], "requester": ["acme", "zo\u00eb"], "idempotency_key": "72065e4a5298810c6c66f669da0a6f5c", "allow_self_approval": false}', '{"approved": true, "reason": null, "edited_args": null, "reviewer": "lead"}', NULL, '6a232cd54c10f2f17bd276e173e7485bcdaadf62d0e8cdeb745af037045cbe5f', '760276db871914bac820bb044d33ad644ce9a2fd10a7eff4df9db0113ddb12c4', '["run","message"]', 0);
INSERT INTO public.toolhaft_requests VALUES ('req_a59a0241ab309bd59430a897', 'pending', 1798918646.5410419, 4952518646.541042, NULL, 'refund', 'acme', 'zoë', 'paused', NULL, '7ccc65c15f74208da2e6edda', '{"order": "kettle", "amount": 5}', NULL, '{"description": "Refund an order.", "schema": {"type": "object", "properties": {"order": {"type": "string"}, "amount": {"type": "integer"}}, "required": ["order", "amount"], "additionalProperties": false}, "source": "{\"order\":\"kettle\",\"amount\":5}", "place": ["a34ed6cfa8ac52052c266d42", 0], "requester": ["acme", "zo\u00eb"], "idempotency_key": "53e2eb93fbcaabdfd37bcfd59abf367a", "allow_self_approval": false}', NULL, NULL, '934f0b86f3ef3f58387e5a8cb87ed64efeb731dcc3f8f16018cab0d62cbf1e89', 'bcd727d57d3cf596b93f3b299c792b7a89a9a812955c71ec5a4f1cd22a959506', '["paused","a34ed6cfa8ac52052c266d42"]', 1);
INSERT INTO public.toolhaft_requests VALUES ('req_9eef8c5a007c1bbf79507cd7', 'done', 1798918646.5399764, 4952518646.559373, 1798918646.559373, 'refund', 'acme', 'zoë', 'paused', NULL, 'c7053815592ad740f7902df9', '{"order": "lamp", "amount": 5}', NULL, '{"description": "Refund an order.", "schema": {"type": "object", "properties": {"order": {"type": "string"}, "amount": {"type": "integer"}}, "required": ["order", "amount"], "additionalProperties": false}, "source": "{\"order\":\"lamp\",\"amount\":5}", "place": ["a34ed6cfa8ac52052c266d42", 0], "requester": ["acme", "zo\u00eb"], "idempotency_key": "16e6bc9609207c5a626bfe4a29ffeecd", "allow_self_approval": false}', '{"approved": true, "reason": null, "edited_args": null, "reviewer": "lead"}', '{"value": "5 on lamp for none", "text": "5 on lamp for none", "error": null, "artifact": null, "parts": [], "return_direct": false, "edited_args": null, "notes": []}', '648450a8c4aeb2de541c3b14088b07fdcd2060311dec4bdd02c8f0ff69944f6f', 'bcd727d57d3cf596b93f3b299c792b7a89a9a812955c71ec5a4f1cd22a959506', '["paused","a34ed6cfa8ac52052c266d42"]', 0);
INSERT INTO public.toolhaft_requests VALUES ('req_de5c5da734a0f145f020e15e', 'done', 1798918646.580942, 4952518646.596134, 1798918646.5961344, 'refund', 'acme', 'zoë', 'failed', NULL, 'e236abbcdc25f1e540db580d', '{"order": "lamp", "amount": 5}', NULL, '{"description": "Refund an order.", "schema": {"type": "object", "properties": {"order": {"type": "string"}, "amount": {"type": "integer"}}, "required": ["order", "amount"], "additionalProperties": false}, "source": "{\"order\":\"lamp\",\"amount\":5}", "place": ["2e62488fb424e9eea73ce8b5", 0], "requester": ["acme", "zo\u00eb"], "idempotency_key": "85fb66711a8ac78e3712428acd7b04ae", "allow_self_approval": false}', '{"approved": true, "reason": null, "edited_args": null, "reviewer": "lead"}', '{"value": "5 on lamp for none", "text": "5 on lamp for none", "error": null, "artifact": null, "parts": [], "return_direct": false, "edited_args": null, "notes": []}', '971e6dc0637333fd90315f091eeb84de20765f7edda172aaf23a3eeed805c63e', 'bcd727d57d3cf596b93f3b299c792b7a89a9a812955c71ec5a4f1cd22a959506', '["failed","2e62488fb424e9eea73ce8b5"]', 0);
INSERT INTO public.toolhaft_requests VALUES ('req_289ea8acde1da7cc83816dd9', 'done', 1798918646.5810804, 4952518646.617206, 1798918646.6172051, 'refund', 'acme', 'zoë', 'failed', NULL, '729f93673d4b6c937738b3ea', '{"order": "kettle", "amount": 5}', NULL, '{"description": "Refund an order.", "schema": {"type": "object", "properties": {"order": {"type": "string"}, "amount": {"type": "integer"}}, "required": ["order", "amount"], "additionalProperties": false}, "source": "{\"order\":\"kettle\",\"amount\":5}", "place": ["2e62488fb424e9eea73ce8b5", 0], "requester": ["acme", "zo\u00eb"], "idempotency_key": "8c1ae13620a806ee8dde715132f69667", "allow_self_approval": false}', '{"approved": true, "reason": null, "edited_args": null, "reviewer": "lead"}', '{"value": "5 on kettle for none", "text": "5 on kettle for none", "error": null, "artifact": null, "parts": [], "return_direct": false, "edited_args": null, "notes": []}', '238aa447cdea919e4c77e061b785dc9578bbe713111066e7c56d4eef900490bc', 'bcd727d57d3cf596b93f3b299c792b7a89a9a812955c71ec5a4f1cd22a959506', '["failed","2e62488fb424e9eea73ce8b5"]', 0);
ALTER TABLE ONLY public.toolhaft_calls
    ADD CONSTRAINT toolhaft_calls_pkey PRIMARY KEY (call_key);
ALTER TABLE ONLY public.toolhaft_feed
    ADD CONSTRAINT toolhaft_feed_pkey PRIMARY KEY ("position");
ALTER TABLE ONLY public.toolhaft_records
    ADD CONSTRAINT toolhaft_records_pkey PRIMARY KEY (space, name);
ALTER TABLE ONLY public.toolhaft_requests
    ADD CONSTRAINT toolhaft_requests_pkey PRIMARY KEY (id);
CREATE INDEX toolhaft_requests_by_age ON public.toolhaft_requests USING btree (created_at);
CREATE INDEX toolhaft_requests_by_status ON public.toolhaft_requests USING btree (status, created_at);
CREATE INDEX toolhaft_requests_by_tenant ON public.toolhaft_requests USING btree (tenant, created_at);
CREATE INDEX toolhaft_requests_parked ON public.toolhaft_requests USING btree (intent) WHERE (parked = 1);
