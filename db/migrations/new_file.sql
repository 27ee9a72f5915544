PRAGMA application_id = 1380729419;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
CREATE TABLE runs (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	name TEXT NOT NULL, 
	experiment TEXT NOT NULL, 
	seed TEXT, 
	rounds INTEGER NOT NULL, 
	columns TEXT NOT NULL, 
	swept TEXT NOT NULL, 
	defaults TEXT NOT NULL, 
	settings TEXT NOT NULL, 
	failure TEXT, 
	created_at TEXT NOT NULL, note TEXT, rate DOUBLE, 
	CONSTRAINT uq_runs_name UNIQUE (name)
);
CREATE TABLE launches (
	id INTEGER NOT NULL, 
	run_id INTEGER NOT NULL, 
	started_at TEXT NOT NULL, 
	host TEXT NOT NULL, 
	pid INTEGER NOT NULL, 
	command TEXT NOT NULL, 
	fingerprint TEXT NOT NULL, 
	origin TEXT NOT NULL, 
	versions TEXT NOT NULL, 
	code TEXT NOT NULL, 
	sources TEXT NOT NULL, 
	CONSTRAINT pk_launches PRIMARY KEY (id), 
	CONSTRAINT fk_launches_run_id FOREIGN KEY(run_id) REFERENCES runs (id) ON DELETE CASCADE
);
CREATE INDEX ix_launches_run_id ON launches (run_id);
CREATE TABLE cells (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	run_id INTEGER NOT NULL, 
	params TEXT NOT NULL, 
	"key" TEXT NOT NULL, 
	target INTEGER NOT NULL, 
	share TEXT, size INTEGER, asked INTEGER, verdict TEXT, 
	CONSTRAINT fk_cells_run_id FOREIGN KEY(run_id) REFERENCES runs (id) ON DELETE CASCADE
);
CREATE INDEX ix_cells_run_id ON cells (run_id);
CREATE TABLE chunks (
	id INTEGER NOT NULL, 
	cell_id INTEGER NOT NULL, 
	start INTEGER NOT NULL, 
	stop INTEGER NOT NULL, 
	checksum INTEGER NOT NULL, 
	data BLOB NOT NULL, 
	CONSTRAINT pk_chunks PRIMARY KEY (id), 
	CONSTRAINT fk_chunks_cell_id FOREIGN KEY(cell_id) REFERENCES cells (id) ON DELETE CASCADE, 
	CONSTRAINT uq_chunks_cell_id UNIQUE (cell_id, start, stop)
);
CREATE TABLE tallies (
	cell_id INTEGER NOT NULL, 
	column_name TEXT NOT NULL, 
	n INTEGER NOT NULL, 
	nan INTEGER NOT NULL, 
	above INTEGER NOT NULL, 
	below INTEGER NOT NULL, 
	total TEXT NOT NULL, 
	squares TEXT NOT NULL, 
	mean DOUBLE, 
	variance DOUBLE, 
	minimum BLOB, 
	minimum_round INTEGER, 
	maximum BLOB, 
	maximum_round INTEGER, 
	counted BOOLEAN NOT NULL, 
	checksum INTEGER NOT NULL, extra TEXT, 
	CONSTRAINT pk_tallies PRIMARY KEY (cell_id, column_name), 
	CONSTRAINT fk_tallies_cell_id FOREIGN KEY(cell_id) REFERENCES cells (id) ON DELETE CASCADE
);
CREATE TABLE counts (
	cell_id INTEGER NOT NULL, 
	column_name TEXT NOT NULL, 
	value BLOB NOT NULL, 
	count INTEGER NOT NULL, 
	CONSTRAINT pk_counts PRIMARY KEY (cell_id, column_name, value), 
	CONSTRAINT fk_counts_cell_id FOREIGN KEY(cell_id) REFERENCES cells (id) ON DELETE CASCADE
)
 WITHOUT ROWID

;
CREATE VIEW run_progress AS 
        SELECT r.id, r.name, r.experiment, r.seed,
          (SELECT coalesce(sum(k.stop - k.start), 0)
           FROM cells c JOIN chunks k ON k.cell_id = c.id WHERE c.run_id = r.id) AS rounds_done,
          (SELECT sum(c.target) FROM cells c WHERE c.run_id = r.id) AS rounds_target
        FROM runs r;
CREATE VIEW cell_progress AS 
        SELECT r.name AS run, c.id AS cell, c.params,
          (SELECT coalesce(sum(k.stop - k.start), 0) FROM chunks k WHERE k.cell_id = c.id)
            AS rounds_done,
          c.target AS rounds_target
        FROM runs r JOIN cells c ON c.run_id = r.id;
CREATE VIEW value_counts AS 
        SELECT p.run, p.cell, p.params, v.column_name, v.value, v.count,
          p.rounds_done, p.rounds_target
        FROM cell_progress p JOIN counts v ON v.cell_id = p.cell;
CREATE VIEW column_moments AS 
        SELECT p.run, p.cell, p.params, t.column_name, t.n, t.mean, t.variance, t.minimum,
          t.maximum, p.rounds_done, p.rounds_target
        FROM cell_progress p JOIN tallies t ON t.cell_id = p.cell
        WHERE t.column_name NOT IN ('_error', '_warning') AND instr(t.column_name, char(9)) = 0;
CREATE TABLE chunk_digests (
	chunk_id INTEGER NOT NULL, 
	digest BLOB NOT NULL, 
	CONSTRAINT pk_chunk_digests PRIMARY KEY (chunk_id), 
	CONSTRAINT fk_chunk_digests_chunk_id FOREIGN KEY(chunk_id) REFERENCES chunks (id) ON DELETE CASCADE
);
CREATE TABLE run_tags (
	run_id INTEGER NOT NULL, 
	tag TEXT NOT NULL, 
	CONSTRAINT pk_run_tags PRIMARY KEY (run_id, tag), 
	CONSTRAINT fk_run_tags_run_id FOREIGN KEY(run_id) REFERENCES runs (id) ON DELETE CASCADE
)
 WITHOUT ROWID

;
CREATE TABLE bookkeeping (
	id INTEGER NOT NULL, 
	home BLOB NOT NULL, 
	last_chunk_id INTEGER NOT NULL, 
	CONSTRAINT pk_bookkeeping PRIMARY KEY (id)
);
CREATE TABLE first_tallies (
	cell_id INTEGER NOT NULL, 
	spans TEXT NOT NULL, 
	tallies TEXT NOT NULL, 
	CONSTRAINT pk_first_tallies PRIMARY KEY (cell_id), 
	CONSTRAINT fk_first_tallies_cell_id FOREIGN KEY(cell_id) REFERENCES cells (id) ON DELETE CASCADE
);
INSERT INTO "alembic_version" VALUES('0003');
INSERT INTO "bookkeeping" VALUES(1,X'',0);
