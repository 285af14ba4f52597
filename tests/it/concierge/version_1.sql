-- A concierge's database as doorward 0.1 stored it. NOW stands for the time in milliseconds.
CREATE TABLE concierge_migrations (version BIGINT PRIMARY KEY);
INSERT INTO concierge_migrations VALUES (1);
CREATE TABLE concierge_messages (
    id TEXT PRIMARY KEY, site TEXT NOT NULL, caller TEXT NOT NULL, account TEXT NOT NULL, idempotency_key TEXT,
    previous_id TEXT, turn BIGINT NOT NULL, question TEXT NOT NULL, outcome TEXT, size BIGINT NOT NULL,
    created_at BIGINT NOT NULL, touched_at BIGINT NOT NULL
);
CREATE UNIQUE INDEX concierge_messages_once
    ON concierge_messages (site, caller, account, idempotency_key) WHERE idempotency_key IS NOT NULL;
CREATE INDEX concierge_messages_age ON concierge_messages (site, touched_at, size);
INSERT INTO concierge_messages VALUES
    ('msg_done', 'default', 'agent:a', '', 'k', NULL, 0, '{"message":"Any rope?","context":{"mm":6}}', '{"done":"Yes, \"blue\"."}', 600, NOW, NOW),
    ('msg_failed', 'default', 'agent:a', '', NULL, 'msg_done', 1, '{"message":"Mine?","context":{}}', '{"failed":{"code":"login_required","message":"Log in."}}', 600, NOW, NOW),
    ('msg_working', 'default', 'agent:a', '', NULL, NULL, 0, '{"message":"Slow","context":{}}', NULL, 600, NOW - 9000, NOW - 9000),
    ('msg_private', 'default', 'agent:a', '"ann"', NULL, NULL, 0, '{"message":"My order?","context":{}}', '{"done":"Sent."}', 600, NOW, NOW);
