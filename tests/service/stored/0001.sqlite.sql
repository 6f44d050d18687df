BEGIN TRANSACTION;
CREATE TABLE abilities (
	worker_id INTEGER NOT NULL, 
	version_id INTEGER NOT NULL, 
	arch TEXT NOT NULL, 
	evidence SMALLINT NOT NULL, 
	CONSTRAINT pk_abilities PRIMARY KEY (worker_id, version_id, arch), 
	CONSTRAINT fk_abilities_version_id FOREIGN KEY(version_id) REFERENCES versions (id), 
	CONSTRAINT fk_abilities_worker_id FOREIGN KEY(worker_id) REFERENCES workers (id)
);
INSERT INTO "abilities" VALUES(2,2,'sm_75',1);
INSERT INTO "abilities" VALUES(2,2,'sm_86',2);
INSERT INTO "abilities" VALUES(3,2,'sm_75',1);
INSERT INTO "abilities" VALUES(3,2,'sm_86',2);
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0001');
CREATE TABLE cells (
	version_id INTEGER NOT NULL, 
	arch TEXT NOT NULL, 
	op TEXT NOT NULL, 
	verdict VARCHAR(16) NOT NULL, 
	evidence SMALLINT NOT NULL, 
	causes TEXT NOT NULL, 
	fault BOOLEAN NOT NULL, 
	fallback TEXT, 
	has_workaround BOOLEAN NOT NULL, 
	dissent TEXT NOT NULL, 
	standing TEXT NOT NULL, 
	CONSTRAINT pk_cells PRIMARY KEY (version_id, arch, op), 
	CONSTRAINT fk_cells_version_id FOREIGN KEY(version_id) REFERENCES versions (id)
)
 WITHOUT ROWID

;
INSERT INTO "cells" VALUES(1,'sm_86','cast.f32.e4m3fn','pass',2,'[]',0,NULL,0,'[]','[1]');
INSERT INTO "cells" VALUES(2,'sm_75','cast.f32.e4m3fn','pass',1,'[]',0,NULL,0,'[]','[2]');
INSERT INTO "cells" VALUES(2,'sm_75','cast.f32.e5m2','pass',1,'[]',0,NULL,0,'[]','[2]');
INSERT INTO "cells" VALUES(2,'sm_75','copy.fill.e5m2','pass',1,'[]',0,NULL,0,'[]','[2]');
INSERT INTO "cells" VALUES(2,'sm_86','cast.f32.e4m3fn','wrong',2,'["rounding","nondeterministic"]',1,NULL,0,'[]','[3,4]');
INSERT INTO "cells" VALUES(2,'sm_86','cast.f32.e5m2','wrong',2,'["rounding"]',1,'"aten._to_copy"',1,'[{"verdict":"pass","evidence":"native","causes":[],"fallback":null,"gpu":"GPU of first"}]','[3,5]');
INSERT INTO "cells" VALUES(2,'sm_86','copy.fill.e5m2','pass',2,'[]',0,NULL,0,'[]','[3]');
INSERT INTO "cells" VALUES(2,'sm_86','resolve.ns::f<a/b>','pass',2,'[]',0,NULL,0,'[]','[6]');
CREATE TABLE details (
	id INTEGER NOT NULL, 
	digest BLOB NOT NULL, 
	op TEXT NOT NULL, 
	arch TEXT NOT NULL, 
	result TEXT NOT NULL, 
	CONSTRAINT pk_details PRIMARY KEY (id), 
	CONSTRAINT uq_details_digest UNIQUE (digest)
);
INSERT INTO "details" VALUES(1,X'D2E9D808E66AD52357C8B5AD40089B4007A973CFBA6E022CD0FEA1A34D83030A','cast.f32.e4m3fn','sm_86','{"target":"kernels","op":"cast.f32.e4m3fn","arch":"sm_86","evidence":"native","verdict":"pass","causes":[],"message":"","error":null,"module":null,"symbol":null,"near_miss":null,"exists_on":[],"location":null,"if_renamed":null,"if_renamed_causes":[],"depth":"full","checked":0,"mismatches":0,"dialect":{},"examples":[],"skipped":[],"wrong_ranges":[],"steps":null,"case":null,"fallback":null,"workaround":null,"reproducer":null}');
INSERT INTO "details" VALUES(2,X'05218AA9AE600057A12E63CFA83A18A88C66BE997B000170CD52949D7FE24707','cast.f32.e4m3fn','sm_75','{"target":"kernels","op":"cast.f32.e4m3fn","arch":"sm_75","evidence":"forwarded","verdict":"pass","causes":[],"message":"","error":null,"module":null,"symbol":null,"near_miss":null,"exists_on":[],"location":null,"if_renamed":null,"if_renamed_causes":[],"depth":"full","checked":0,"mismatches":0,"dialect":{},"examples":[],"skipped":[],"wrong_ranges":[],"steps":null,"case":null,"fallback":null,"workaround":null,"reproducer":null}');
INSERT INTO "details" VALUES(3,X'BF2D106048E8749318862422A78230A297A50DE21C060975EF0C218024F08984','cast.f32.e5m2','sm_75','{"target":"kernels","op":"cast.f32.e5m2","arch":"sm_75","evidence":"forwarded","verdict":"pass","causes":[],"message":"","error":null,"module":null,"symbol":null,"near_miss":null,"exists_on":[],"location":null,"if_renamed":null,"if_renamed_causes":[],"depth":"full","checked":0,"mismatches":0,"dialect":{},"examples":[],"skipped":[],"wrong_ranges":[],"steps":null,"case":null,"fallback":null,"workaround":null,"reproducer":null}');
INSERT INTO "details" VALUES(4,X'D4DB287E92482F58B3832AD64CFF80144CAF44AE40D82502202555E6AD330160','copy.fill.e5m2','sm_75','{"target":"kernels","op":"copy.fill.e5m2","arch":"sm_75","evidence":"forwarded","verdict":"pass","causes":[],"message":"","error":null,"module":null,"symbol":null,"near_miss":null,"exists_on":[],"location":null,"if_renamed":null,"if_renamed_causes":[],"depth":"full","checked":0,"mismatches":0,"dialect":{},"examples":[],"skipped":[],"wrong_ranges":[],"steps":null,"case":null,"fallback":null,"workaround":null,"reproducer":null}');
INSERT INTO "details" VALUES(5,X'86E0043658EA2C004DA690FEA5B5E12CF67B3A39DFD41E33E054C98ABD91CBD2','cast.f32.e5m2','sm_86','{"target":"kernels","op":"cast.f32.e5m2","arch":"sm_86","evidence":"native","verdict":"pass","causes":[],"message":"","error":null,"module":null,"symbol":null,"near_miss":null,"exists_on":[],"location":null,"if_renamed":null,"if_renamed_causes":[],"depth":"full","checked":0,"mismatches":0,"dialect":{},"examples":[],"skipped":[],"wrong_ranges":[],"steps":null,"case":null,"fallback":null,"workaround":null,"reproducer":null}');
INSERT INTO "details" VALUES(6,X'3C43313F6BE10A08A1FAEE890467A2F5C0AADB0F709B660F64231C3917D97BDE','copy.fill.e5m2','sm_86','{"target":"kernels","op":"copy.fill.e5m2","arch":"sm_86","evidence":"native","verdict":"pass","causes":[],"message":"","error":null,"module":null,"symbol":null,"near_miss":null,"exists_on":[],"location":null,"if_renamed":null,"if_renamed_causes":[],"depth":"full","checked":0,"mismatches":0,"dialect":{},"examples":[],"skipped":[],"wrong_ranges":[],"steps":null,"case":null,"fallback":null,"workaround":null,"reproducer":null}');
INSERT INTO "details" VALUES(7,X'BEE9557C344BEB82E8911B882C52999B5FD72C7A53166BEE4C258F3035B59480','cast.f32.e4m3fn','sm_86','{"target":"kernels","op":"cast.f32.e4m3fn","arch":"sm_86","evidence":"native","verdict":"wrong","causes":["rounding"],"message":"","error":"nul \u0000 byte","module":null,"symbol":null,"near_miss":null,"exists_on":[],"location":null,"if_renamed":null,"if_renamed_causes":[],"depth":"full","checked":0,"mismatches":0,"dialect":{},"examples":[],"skipped":[],"wrong_ranges":[],"steps":{"starts":[0,2147483648],"outputs":[0,1]},"case":null,"fallback":null,"workaround":null,"reproducer":null}');
INSERT INTO "details" VALUES(8,X'9A292178EACDF8ECC5A03AB54E6144042861FD4CBC9AE332D3117B0481FE252B','cast.f32.e5m2','sm_86','{"target":"kernels","op":"cast.f32.e5m2","arch":"sm_86","evidence":"native","verdict":"wrong","causes":["rounding"],"message":"","error":null,"module":null,"symbol":null,"near_miss":null,"exists_on":[],"location":null,"if_renamed":null,"if_renamed_causes":[],"depth":"full","checked":0,"mismatches":0,"dialect":{},"examples":[],"skipped":[],"wrong_ranges":[],"steps":null,"case":null,"fallback":"aten._to_copy","workaround":"Cast through f16.","reproducer":null}');
INSERT INTO "details" VALUES(9,X'7110C64A4C5F3C4F7291BF7ACDBFF925A40D753EA14ED8312FCF6FB786532161','resolve.ns::f<a/b>','sm_86','{"target":"kernels","op":"resolve.ns::f<a/b>","arch":"sm_86","evidence":"native","verdict":"pass","causes":[],"message":"","error":null,"module":null,"symbol":null,"near_miss":null,"exists_on":[],"location":null,"if_renamed":null,"if_renamed_causes":[],"depth":"full","checked":0,"mismatches":0,"dialect":{},"examples":[],"skipped":[],"wrong_ranges":[],"steps":null,"case":null,"fallback":null,"workaround":null,"reproducer":null}');
CREATE TABLE gaps (
	version_id INTEGER NOT NULL, 
	arch TEXT NOT NULL, 
	op TEXT NOT NULL, 
	reason TEXT NOT NULL, 
	CONSTRAINT pk_gaps PRIMARY KEY (version_id, arch, op), 
	CONSTRAINT fk_gaps_version_id FOREIGN KEY(version_id) REFERENCES versions (id)
)
 WITHOUT ROWID

;
INSERT INTO "gaps" VALUES(2,'sm_86','copy.rows.e5m2','"It has no rows."');
CREATE TABLE heads (
	target TEXT NOT NULL, 
	version_id INTEGER NOT NULL, 
	has_results BOOLEAN NOT NULL, 
	CONSTRAINT pk_heads PRIMARY KEY (target), 
	CONSTRAINT fk_heads_version_id FOREIGN KEY(version_id) REFERENCES versions (id)
);
INSERT INTO "heads" VALUES('kernels',2,1);
CREATE TABLE jobs (
	id INTEGER NOT NULL, 
	run_id INTEGER NOT NULL, 
	arch TEXT NOT NULL, 
	state VARCHAR(16) NOT NULL, 
	attempt INTEGER NOT NULL, 
	failures INTEGER NOT NULL, 
	worker_id INTEGER, 
	evidence SMALLINT, 
	lease_ends_at DATETIME, 
	finished_at DATETIME, 
	environment TEXT, 
	verdicts TEXT NOT NULL, 
	notes TEXT NOT NULL, 
	CONSTRAINT pk_jobs PRIMARY KEY (id), 
	CONSTRAINT fk_jobs_run_id FOREIGN KEY(run_id) REFERENCES runs (id), 
	CONSTRAINT fk_jobs_worker_id FOREIGN KEY(worker_id) REFERENCES workers (id), 
	CONSTRAINT uq_jobs_run_id_arch UNIQUE (run_id, arch)
);
INSERT INTO "jobs" VALUES(1,1,'sm_86','done',1,0,1,2,NULL,'2027-01-01 12:00:00.000000','{"suite_version":1,"seed":8,"gpu":"GPU of old","gpu_arch":null,"gpu_uuid":"old","driver":null,"compiler":null,"packages":{}}','{"pass":1}','[]');
INSERT INTO "jobs" VALUES(2,2,'sm_75','done',1,0,2,1,NULL,'2027-01-01 12:00:00.000000','{"suite_version":1,"seed":8,"gpu":"GPU of first","gpu_arch":null,"gpu_uuid":"first","driver":null,"compiler":null,"packages":{}}','{"pass":3}','[]');
INSERT INTO "jobs" VALUES(3,2,'sm_86','done',1,0,2,2,NULL,'2027-01-01 12:00:00.000000','{"suite_version":1,"seed":8,"gpu":"GPU of first","gpu_arch":null,"gpu_uuid":"first","driver":null,"compiler":null,"packages":{}}','{"pass":3}','[]');
INSERT INTO "jobs" VALUES(4,3,'sm_86','done',1,0,2,2,NULL,'2027-01-01 12:00:00.000000','{"suite_version":1,"seed":8,"gpu":"GPU of first","gpu_arch":null,"gpu_uuid":"first","driver":null,"compiler":null,"packages":{}}','{"wrong":1}','[]');
INSERT INTO "jobs" VALUES(5,4,'sm_86','done',1,0,3,2,NULL,'2027-01-01 12:00:00.000000','{"suite_version":1,"seed":8,"gpu":"GPU of second","gpu_arch":null,"gpu_uuid":"second","driver":null,"compiler":null,"packages":{}}','{"wrong":1}','[]');
INSERT INTO "jobs" VALUES(6,5,'sm_86','done',1,0,3,2,NULL,'2027-01-01 12:00:00.000000','{"suite_version":1,"seed":8,"gpu":"GPU of second","gpu_arch":null,"gpu_uuid":"second","driver":null,"compiler":null,"packages":{}}','{"pass":1}','[]');
INSERT INTO "jobs" VALUES(7,6,'sm_86','done',1,0,2,2,NULL,'2027-01-01 12:00:00.000000','{"suite_version":1,"seed":8,"gpu":"GPU of first","gpu_arch":null,"gpu_uuid":"first","driver":null,"compiler":null,"packages":{}}','{}','["Untested: copy.rows.e5m2. It has no rows."]');
INSERT INTO "jobs" VALUES(8,7,'sm_86','error',3,3,2,2,NULL,'2027-01-01 12:00:00.000000',NULL,'{}','["Try 1 of 3 failed on first: the disk is full","Try 2 of 3 failed on first: the disk is full","Try 3 of 3 failed on first: the disk is full"]');
INSERT INTO "jobs" VALUES(9,8,'sm_75','queued',0,0,NULL,NULL,NULL,NULL,NULL,'{}','[]');
CREATE TABLE results (
	job_id INTEGER NOT NULL, 
	detail_id INTEGER NOT NULL, 
	CONSTRAINT pk_results PRIMARY KEY (job_id, detail_id), 
	CONSTRAINT fk_results_detail_id FOREIGN KEY(detail_id) REFERENCES details (id), 
	CONSTRAINT fk_results_job_id FOREIGN KEY(job_id) REFERENCES jobs (id)
)
 WITHOUT ROWID

;
INSERT INTO "results" VALUES(1,1);
INSERT INTO "results" VALUES(2,2);
INSERT INTO "results" VALUES(2,3);
INSERT INTO "results" VALUES(2,4);
INSERT INTO "results" VALUES(3,1);
INSERT INTO "results" VALUES(3,5);
INSERT INTO "results" VALUES(3,6);
INSERT INTO "results" VALUES(4,7);
INSERT INTO "results" VALUES(5,8);
INSERT INTO "results" VALUES(6,9);
CREATE TABLE runs (
	id INTEGER NOT NULL, 
	version_id INTEGER NOT NULL, 
	request TEXT NOT NULL, 
	min_evidence SMALLINT NOT NULL, 
	submitted_by TEXT NOT NULL, 
	created_at DATETIME NOT NULL, 
	finished_at DATETIME, 
	CONSTRAINT pk_runs PRIMARY KEY (id), 
	CONSTRAINT fk_runs_version_id FOREIGN KEY(version_id) REFERENCES versions (id)
);
INSERT INTO "runs" VALUES(1,1,'{"target":"kernels","version":"0.9","archs":["sm_86"],"ops":["cast.f32.e4m3fn"],"suites":[],"depth":null,"seed":8,"min_evidence":"compiled"}',0,'submitter','2027-01-01 12:00:00.000000','2027-01-01 12:00:00.000000');
INSERT INTO "runs" VALUES(2,2,'{"target":"kernels","version":"1.0+aa","archs":["sm_75","sm_86"],"ops":["cast.f32.e4m3fn","cast.f32.e5m2","copy.fill.e5m2"],"suites":[],"depth":null,"seed":8,"min_evidence":"compiled"}',0,'submitter','2027-01-01 12:00:00.000000','2027-01-01 12:00:00.000000');
INSERT INTO "runs" VALUES(3,2,'{"target":"kernels","version":"1.0+aa","archs":["sm_86"],"ops":["cast.f32.e4m3fn"],"suites":[],"depth":null,"seed":8,"min_evidence":"compiled"}',0,'submitter','2027-01-01 12:00:00.000000','2027-01-01 12:00:00.000000');
INSERT INTO "runs" VALUES(4,2,'{"target":"kernels","version":"1.0+aa","archs":["sm_86"],"ops":["cast.f32.e5m2"],"suites":[],"depth":null,"seed":8,"min_evidence":"compiled"}',0,'submitter','2027-01-01 12:00:00.000000','2027-01-01 12:00:00.000000');
INSERT INTO "runs" VALUES(5,2,'{"target":"kernels","version":"1.0+aa","archs":["sm_86"],"ops":["cast.f32.e4m3fn"],"suites":[],"depth":null,"seed":8,"min_evidence":"compiled"}',0,'submitter','2027-01-01 12:00:00.000000','2027-01-01 12:00:00.000000');
INSERT INTO "runs" VALUES(6,2,'{"target":"kernels","version":"1.0+aa","archs":["sm_86"],"ops":["copy.rows.e5m2"],"suites":[],"depth":null,"seed":8,"min_evidence":"compiled"}',0,'submitter','2027-01-01 12:00:00.000000','2027-01-01 12:00:00.000000');
INSERT INTO "runs" VALUES(7,2,'{"target":"kernels","version":"1.0+aa","archs":["sm_86"],"ops":["cast.f32.e4m3fn"],"suites":[],"depth":null,"seed":3,"min_evidence":"compiled"}',0,'submitter','2027-01-01 12:00:00.000000','2027-01-01 12:00:00.000000');
INSERT INTO "runs" VALUES(8,2,'{"target":"kernels","version":"1.0+aa","archs":["sm_75"],"ops":["cast.f32.e4m3fn"],"suites":[],"depth":null,"seed":8,"min_evidence":"forwarded"}',1,'submitter','2027-01-01 12:00:00.000000',NULL);
CREATE TABLE tokens (
	id INTEGER NOT NULL, 
	name TEXT NOT NULL, 
	digest BLOB NOT NULL, 
	scopes TEXT NOT NULL, 
	created_at DATETIME NOT NULL, 
	revoked_at DATETIME, 
	CONSTRAINT pk_tokens PRIMARY KEY (id), 
	CONSTRAINT uq_tokens_digest UNIQUE (digest)
);
INSERT INTO "tokens" VALUES(1,'submitter',X'9E28D0B6F90F91142AE116A39B3DD5EC22087384078E99C13880E3107C71F61B','["submit"]','2027-01-01 12:00:00.000000',NULL);
INSERT INTO "tokens" VALUES(2,'old',X'1C70851F06C5DADC9BB9C19102D17A1EEB54C8A45C3E172216CF697CE0A91E1E','["worker"]','2027-01-01 12:00:00.000000','2027-01-01 12:00:00.000000');
INSERT INTO "tokens" VALUES(3,'first',X'4FE8BDC0669DC88DDF6A78CA102CFB5564BD90970C4379E501CEB5FC2E77B97A','["worker"]','2027-01-01 12:00:00.000000',NULL);
INSERT INTO "tokens" VALUES(4,'second',X'3A89D5DA01DBB01D503D196EDD4FD58738ED34AB6C6AB63ADB42B959A52FA2DA','["worker"]','2027-01-01 12:00:00.000000',NULL);
CREATE TABLE versions (
	id INTEGER NOT NULL, 
	target TEXT NOT NULL, 
	name TEXT NOT NULL, 
	announced TEXT NOT NULL, 
	CONSTRAINT pk_versions PRIMARY KEY (id), 
	CONSTRAINT uq_versions_target_name UNIQUE (target, name)
);
INSERT INTO "versions" VALUES(1,'kernels','0.9','{"name":"kernels","version":"0.9","archs":["sm_75","sm_86"],"evidence":{"sm_75":"forwarded","sm_86":"native"}}');
INSERT INTO "versions" VALUES(2,'kernels','1.0+aa','{"name":"kernels","version":"1.0+aa","archs":["sm_75","sm_86"],"evidence":{"sm_75":"forwarded","sm_86":"native"}}');
CREATE TABLE workers (
	id INTEGER NOT NULL, 
	token_id INTEGER NOT NULL, 
	name TEXT NOT NULL, 
	offer TEXT NOT NULL, 
	seen_at DATETIME NOT NULL, 
	left_at DATETIME, 
	CONSTRAINT pk_workers PRIMARY KEY (id), 
	CONSTRAINT fk_workers_token_id FOREIGN KEY(token_id) REFERENCES tokens (id)
);
INSERT INTO "workers" VALUES(1,2,'old','{"name":"old","gpus":[],"targets":[{"name":"kernels","version":"0.9","archs":["sm_75","sm_86"],"evidence":{"sm_75":"forwarded","sm_86":"native"}}]}','2027-01-01 12:00:00.000000','2027-01-01 12:00:00.000000');
INSERT INTO "workers" VALUES(2,3,'first','{"name":"first","gpus":[],"targets":[{"name":"kernels","version":"1.0+aa","archs":["sm_75","sm_86"],"evidence":{"sm_75":"forwarded","sm_86":"native"}}]}','2027-01-01 12:00:00.000000',NULL);
INSERT INTO "workers" VALUES(3,4,'second','{"name":"second","gpus":[],"targets":[{"name":"kernels","version":"1.0+aa","archs":["sm_75","sm_86"],"evidence":{"sm_75":"forwarded","sm_86":"native"}}]}','2027-01-01 12:00:00.000000',NULL);
CREATE INDEX ix_details_op_arch ON details (op, arch);
CREATE INDEX ix_runs_finished_at ON runs (finished_at);
CREATE INDEX ix_runs_version_id ON runs (version_id);
CREATE INDEX ix_abilities_version_id_arch_evidence ON abilities (version_id, arch, evidence);
CREATE INDEX ix_jobs_state_id ON jobs (state, id);
COMMIT;
