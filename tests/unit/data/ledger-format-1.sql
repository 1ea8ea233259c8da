-- A ledger as gpuresv 0.1.0 wrote it. Every later release must open it, so never change this file.
PRAGMA application_id = 1735422582;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE entries (id INTEGER PRIMARY KEY, time INTEGER NOT NULL, reservation INTEGER NOT NULL, workspace TEXT NOT NULL,
                      uid INTEGER NOT NULL, user TEXT NOT NULL, period INTEGER NOT NULL, member INTEGER NOT NULL,
                      pool INTEGER NOT NULL, what TEXT NOT NULL, actor TEXT NOT NULL);
INSERT INTO "entries" VALUES(1,1799053200,1,'lab',1,'alice',1799056800,7200000,32400000,'booked','maria');
CREATE TABLE events (id INTEGER PRIMARY KEY AUTOINCREMENT, time INTEGER NOT NULL, uid INTEGER NOT NULL, workspace TEXT NOT NULL,
                     job INTEGER, task INTEGER, reservation INTEGER NOT NULL, code TEXT NOT NULL, message TEXT NOT NULL);
INSERT INTO "events" VALUES(1,1799053200,1,'lab',7,0,1,'Preempted','stopped');
CREATE TABLE reservations (id INTEGER PRIMARY KEY, live INTEGER NOT NULL, uid INTEGER NOT NULL, workspace TEXT NOT NULL,
                           start INTEGER NOT NULL, end INTEGER NOT NULL, body TEXT NOT NULL,
                           updated INTEGER NOT NULL, remote_key TEXT);
INSERT INTO "reservations" VALUES(1,0,1,'lab',1799053200,1799064000,'{"id":1,"kind":1,"state":2,"payer":{"workspace":"lab","uid":1,"user":"alice","team":true},"gpus":[{"class":"medium","count":2}],"span":{"start":1799053200,"end":1799064000},"created":1799049600,"closed":1799056800,"pricing":[{"gpus":2,"rate":1500,"off_peak":[{"days":96,"hours":63,"multiplier":500}]}],"cost":32400000,"billed":true,"penalty":7200000,"waived":1,"job":{"number":7,"task":0},"name":"thèse ''x''","series":1,"shape":{"nodes":2,"cpus":8,"memory":9000,"constraint":"a40|l40"},"placement":[{"node":"g1","gpus":[{"class":"medium","count":2}],"cores":8,"memory":8000}],"losses":[{"span":{"start":1799053200,"end":1799064000},"gpus":1}],"per_user":1,"keep":true,"standing":true,"idle_since":1799053320,"was_used":true,"no_show_warned":1799053380,"remote_key":"pod-1","notes":"why","cancel_reason":"superseded"}',1799053260,'pod-1');
INSERT INTO "reservations" VALUES(2,1,2,'lab',1799053200,1799064000,'{"id":2,"payer":{"workspace":"lab","uid":2,"user":"bob"},"gpus":[{"class":"large","count":1}],"span":{"start":1799053200,"end":1799064000},"shape":{"nodes":1}}',1799053260,NULL);
CREATE TABLE runs (id INTEGER PRIMARY KEY, body TEXT NOT NULL);
INSERT INTO "runs" VALUES(1,'{"id":1,"job":{"number":7,"task":3},"attempt":2,"leader":6,"phase":2,"since":1799053200,"limit_end":1799085600,"runtime_end":1799060400,"placement":[{"node":"g1","gpus":[{"class":"medium","count":2}],"cores":8,"memory":8000}],"gpus":[{"class":"medium","count":2}],"payer":{"workspace":"lab","uid":1,"user":"alice","team":true},"best_effort":true,"yields":true,"no_overstay":true,"signal_lead":0,"chain":[{"reservation":2,"booking":2,"span":{"start":1799053200,"end":1799064000}}],"guarantee":1799064000,"last":1,"last_start":1799046000,"last_was_booking":true,"last_was_team":true,"overstay_billed":1799053260,"warning":{"earliest_stop":1799067600,"message":"soon"},"cause":{"kind":6,"needed":1799071200,"booking":2,"new_owner":"bob"},"deadline":1799074800}');
CREATE TABLE state (reservation INTEGER NOT NULL, run INTEGER NOT NULL, last_seen INTEGER NOT NULL);
INSERT INTO "state" VALUES(2,1,1799053260);
CREATE TABLE uses (kind INTEGER NOT NULL, workspace TEXT NOT NULL, uid INTEGER NOT NULL, user TEXT NOT NULL,
                   start INTEGER NOT NULL, end INTEGER NOT NULL, gpus INTEGER NOT NULL,
                   report TEXT, reservation INTEGER NOT NULL, end_reason TEXT NOT NULL);
INSERT INTO "uses" VALUES(2,'lab',1,'alice',1799053200,1799064000,2,NULL,0,'');
CREATE INDEX live_reservations ON reservations (id) WHERE live;
CREATE INDEX reservations_by_user ON reservations (uid);
CREATE INDEX reservations_by_end ON reservations (end);
CREATE INDEX entries_by_reservation ON entries (reservation);
CREATE INDEX entries_by_period ON entries (period);
CREATE TRIGGER entries_are_not_changed BEFORE UPDATE ON entries BEGIN SELECT RAISE(ABORT, 'entries are only appended'); END;
CREATE TRIGGER entries_are_not_deleted BEFORE DELETE ON entries BEGIN SELECT RAISE(ABORT, 'entries are only appended'); END;
CREATE INDEX uses_by_end ON uses (end);
CREATE INDEX events_by_job ON events (job);
CREATE INDEX events_by_user ON events (uid);
CREATE INDEX events_by_time ON events (time);
CREATE UNIQUE INDEX reservations_by_remote_key ON reservations (remote_key) WHERE remote_key IS NOT NULL;
CREATE UNIQUE INDEX uses_by_report ON uses (report) WHERE report IS NOT NULL;
CREATE TABLE keys (hash TEXT PRIMARY KEY, name TEXT NOT NULL, prefix TEXT NOT NULL, may_write INTEGER NOT NULL,
                   created INTEGER NOT NULL, last_used INTEGER NOT NULL, revoked INTEGER NOT NULL);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('events',1);
COMMIT;
