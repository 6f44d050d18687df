SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE public.abilities (
    worker_id integer NOT NULL,
    version_id integer NOT NULL,
    arch text NOT NULL,
    evidence smallint NOT NULL
);
CREATE TABLE public.alembic_version (
    version_num character varying(32) NOT NULL
);
CREATE TABLE public.cells (
    version_id integer NOT NULL,
    arch text NOT NULL,
    op text NOT NULL,
    verdict character varying(16) NOT NULL,
    evidence smallint NOT NULL,
    causes text NOT NULL,
    fault boolean NOT NULL,
    fallback text,
    has_workaround boolean NOT NULL,
    dissent text NOT NULL,
    standing text NOT NULL
);
CREATE TABLE public.details (
    id integer NOT NULL,
    digest bytea NOT NULL,
    op text NOT NULL,
    arch text NOT NULL,
    result text NOT NULL
);
CREATE SEQUENCE public.details_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.details_id_seq OWNED BY public.details.id;
CREATE TABLE public.gaps (
    version_id integer NOT NULL,
    arch text NOT NULL,
    op text NOT NULL,
    reason text NOT NULL
);
CREATE TABLE public.heads (
    target text NOT NULL,
    version_id integer NOT NULL,
    has_results boolean NOT NULL
);
CREATE TABLE public.jobs (
    id integer NOT NULL,
    run_id integer NOT NULL,
    arch text NOT NULL,
    state character varying(16) NOT NULL,
    attempt integer NOT NULL,
    failures integer NOT NULL,
    worker_id integer,
    evidence smallint,
    lease_ends_at timestamp with time zone,
    finished_at timestamp with time zone,
    environment text,
    verdicts text NOT NULL,
    notes text NOT NULL
);
CREATE SEQUENCE public.jobs_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.jobs_id_seq OWNED BY public.jobs.id;
CREATE TABLE public.results (
    job_id integer NOT NULL,
    detail_id integer NOT NULL
);
CREATE TABLE public.runs (
    id integer NOT NULL,
    version_id integer NOT NULL,
    request text NOT NULL,
    min_evidence smallint NOT NULL,
    submitted_by text NOT NULL,
    created_at timestamp with time zone NOT NULL,
    finished_at timestamp with time zone
);
CREATE SEQUENCE public.runs_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.runs_id_seq OWNED BY public.runs.id;
CREATE TABLE public.tokens (
    id integer NOT NULL,
    name text NOT NULL,
    digest bytea NOT NULL,
    scopes text NOT NULL,
    created_at timestamp with time zone NOT NULL,
    revoked_at timestamp with time zone
);
CREATE SEQUENCE public.tokens_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.tokens_id_seq OWNED BY public.tokens.id;
CREATE TABLE public.versions (
    id integer NOT NULL,
    target text NOT NULL,
    name text NOT NULL,
    announced text NOT NULL
);
CREATE SEQUENCE public.versions_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.versions_id_seq OWNED BY public.versions.id;
CREATE TABLE public.workers (
    id integer NOT NULL,
    token_id integer NOT NULL,
    name text NOT NULL,
    offer text NOT NULL,
    seen_at timestamp with time zone NOT NULL,
    left_at timestamp with time zone
);
CREATE SEQUENCE public.workers_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.workers_id_seq OWNED BY public.workers.id;
ALTER TABLE ONLY public.details ALTER COLUMN id SET DEFAULT nextval('public.details_id_seq'::regclass);
ALTER TABLE ONLY public.jobs ALTER COLUMN id SET DEFAULT nextval('public.jobs_id_seq'::regclass);
ALTER TABLE ONLY public.runs ALTER COLUMN id SET DEFAULT nextval('public.runs_id_seq'::regclass);
ALTER TABLE ONLY public.tokens ALTER COLUMN id SET DEFAULT nextval('public.tokens_id_seq'::regclass);
ALTER TABLE ONLY public.versions ALTER COLUMN id SET DEFAULT nextval('public.versions_id_seq'::regclass);
ALTER TABLE ONLY public.workers ALTER COLUMN id SET DEFAULT nextval('public.workers_id_seq'::regclass);
INSERT INTO public.abilities VALUES (2, 2, 'sm_75', 1);
INSERT INTO public.abilities VALUES (2, 2, 'sm_86', 2);
INSERT INTO public.abilities VALUES (3, 2, 'sm_75', 1);
INSERT INTO public.abilities VALUES (3, 2, 'sm_86', 2);
INSERT INTO public.alembic_version VALUES ('0001');
INSERT INTO public.cells VALUES (1, 'sm_86', 'cast.f32.e4m3fn', 'pass', 2, '[]', false, NULL, false, '[]', '[1]');
INSERT INTO public.cells VALUES (2, 'sm_75', 'cast.f32.e4m3fn', 'pass', 1, '[]', false, NULL, false, '[]', '[2]');
INSERT INTO public.cells VALUES (2, 'sm_75', 'cast.f32.e5m2', 'pass', 1, '[]', false, NULL, false, '[]', '[2]');
INSERT INTO public.cells VALUES (2, 'sm_75', 'copy.fill.e5m2', 'pass', 1, '[]', false, NULL, false, '[]', '[2]');
INSERT INTO public.cells VALUES (2, 'sm_86', 'copy.fill.e5m2', 'pass', 2, '[]', false, NULL, false, '[]', '[3]');
INSERT INTO public.cells VALUES (2, 'sm_86', 'cast.f32.e4m3fn', 'wrong', 2, '["rounding","nondeterministic"]', true, NULL, false, '[]', '[3,4]');
INSERT INTO public.cells VALUES (2, 'sm_86', 'cast.f32.e5m2', 'wrong', 2, '["rounding"]', true, '"aten._to_copy"', true, '[{"verdict":"pass","evidence":"native","causes":[],"fallback":null,"gpu":"GPU of first"}]', '[3,5]');
INSERT INTO public.cells VALUES (2, 'sm_86', 'resolve.ns::f<a/b>', 'pass', 2, '[]', false, NULL, false, '[]', '[6]');
INSERT INTO public.details VALUES (1, '\xd2e9d808e66ad52357c8b5ad40089b4007a973cfba6e022cd0fea1a34d83030a', 'cast.f32.e4m3fn', 'sm_86', '{"target":"kernels","op":"cast.f32.e4m3fn","arch":"sm_86","evidence":"native","verdict":"pass","causes":[],"message":"","error":null,"module":null,"symbol":null,"near_miss":null,"exists_on":[],"location":null,"if_renamed":null,"if_renamed_causes":[],"depth":"full","checked":0,"mismatches":0,"dialect":{},"examples":[],"skipped":[],"wrong_ranges":[],"steps":null,"case":null,"fallback":null,"workaround":null,"reproducer":null}');
INSERT INTO public.details VALUES (2, '\x05218aa9ae600057a12e63cfa83a18a88c66be997b000170cd52949d7fe24707', 'cast.f32.e4m3fn', 'sm_75', '{"target":"kernels","op":"cast.f32.e4m3fn","arch":"sm_75","evidence":"forwarded","verdict":"pass","causes":[],"message":"","error":null,"module":null,"symbol":null,"near_miss":null,"exists_on":[],"location":null,"if_renamed":null,"if_renamed_causes":[],"depth":"full","checked":0,"mismatches":0,"dialect":{},"examples":[],"skipped":[],"wrong_ranges":[],"steps":null,"case":null,"fallback":null,"workaround":null,"reproducer":null}');
INSERT INTO public.details VALUES (3, '\xbf2d106048e8749318862422a78230a297a50de21c060975ef0c218024f08984', 'cast.f32.e5m2', 'sm_75', '{"target":"kernels","op":"cast.f32.e5m2","arch":"sm_75","evidence":"forwarded","verdict":"pass","causes":[],"message":"","error":null,"module":null,"symbol":null,"near_miss":null,"exists_on":[],"location":null,"if_renamed":null,"if_renamed_causes":[],"depth":"full","checked":0,"mismatches":0,"dialect":{},"examples":[],"skipped":[],"wrong_ranges":[],"steps":null,"case":null,"fallback":null,"workaround":null,"reproducer":null}');
INSERT INTO public.details VALUES (4, '\xd4db287e92482f58b3832ad64cff80144caf44ae40d82502202555e6ad330160', 'copy.fill.e5m2', 'sm_75', '{"target":"kernels","op":"copy.fill.e5m2","arch":"sm_75","evidence":"forwarded","verdict":"pass","causes":[],"message":"","error":null,"module":null,"symbol":null,"near_miss":null,"exists_on":[],"location":null,"if_renamed":null,"if_renamed_causes":[],"depth":"full","checked":0,"mismatches":0,"dialect":{},"examples":[],"skipped":[],"wrong_ranges":[],"steps":null,"case":null,"fallback":null,"workaround":null,"reproducer":null}');
INSERT INTO public.details VALUES (5, '\x86e0043658ea2c004da690fea5b5e12cf67b3a39dfd41e33e054c98abd91cbd2', 'cast.f32.e5m2', 'sm_86', '{"target":"kernels","op":"cast.f32.e5m2","arch":"sm_86","evidence":"native","verdict":"pass","causes":[],"message":"","error":null,"module":null,"symbol":null,"near_miss":null,"exists_on":[],"location":null,"if_renamed":null,"if_renamed_causes":[],"depth":"full","checked":0,"mismatches":0,"dialect":{},"examples":[],"skipped":[],"wrong_ranges":[],"steps":null,"case":null,"fallback":null,"workaround":null,"reproducer":null}');
INSERT INTO public.details VALUES (6, '\x3c43313f6be10a08a1faee890467a2f5c0aadb0f709b660f64231c3917d97bde', 'copy.fill.e5m2', 'sm_86', '{"target":"kernels","op":"copy.fill.e5m2","arch":"sm_86","evidence":"native","verdict":"pass","causes":[],"message":"","error":null,"module":null,"symbol":null,"near_miss":null,"exists_on":[],"location":null,"if_renamed":null,"if_renamed_causes":[],"depth":"full","checked":0,"mismatches":0,"dialect":{},"examples":[],"skipped":[],"wrong_ranges":[],"steps":null,"case":null,"fallback":null,"workaround":null,"reproducer":null}');
INSERT INTO public.details VALUES (7, '\xbee9557c344beb82e8911b882c52999b5fd72c7a53166bee4c258f3035b59480', 'cast.f32.e4m3fn', 'sm_86', '{"target":"kernels","op":"cast.f32.e4m3fn","arch":"sm_86","evidence":"native","verdict":"wrong","causes":["rounding"],"message":"","error":"nul \u0000 byte","module":null,"symbol":null,"near_miss":null,"exists_on":[],"location":null,"if_renamed":null,"if_renamed_causes":[],"depth":"full","checked":0,"mismatches":0,"dialect":{},"examples":[],"skipped":[],"wrong_ranges":[],"steps":{"starts":[0,2147483648],"outputs":[0,1]},"case":null,"fallback":null,"workaround":null,"reproducer":null}');
INSERT INTO public.details VALUES (8, '\x9a292178eacdf8ecc5a03ab54e6144042861fd4cbc9ae332d3117b0481fe252b', 'cast.f32.e5m2', 'sm_86', '{"target":"kernels","op":"cast.f32.e5m2","arch":"sm_86","evidence":"native","verdict":"wrong","causes":["rounding"],"message":"","error":null,"module":null,"symbol":null,"near_miss":null,"exists_on":[],"location":null,"if_renamed":null,"if_renamed_causes":[],"depth":"full","checked":0,"mismatches":0,"dialect":{},"examples":[],"skipped":[],"wrong_ranges":[],"steps":null,"case":null,"fallback":"aten._to_copy","workaround":"Cast through f16.","reproducer":null}');
INSERT INTO public.details VALUES (9, '\x7110c64a4c5f3c4f7291bf7acdbff925a40d753ea14ed8312fcf6fb786532161', 'resolve.ns::f<a/b>', 'sm_86', '{"target":"kernels","op":"resolve.ns::f<a/b>","arch":"sm_86","evidence":"native","verdict":"pass","causes":[],"message":"","error":null,"module":null,"symbol":null,"near_miss":null,"exists_on":[],"location":null,"if_renamed":null,"if_renamed_causes":[],"depth":"full","checked":0,"mismatches":0,"dialect":{},"examples":[],"skipped":[],"wrong_ranges":[],"steps":null,"case":null,"fallback":null,"workaround":null,"reproducer":null}');
INSERT INTO public.gaps VALUES (2, 'sm_86', 'copy.rows.e5m2', '"It has no rows."');
INSERT INTO public.heads VALUES ('kernels', 2, true);
INSERT INTO public.jobs VALUES (1, 1, 'sm_86', 'done', 1, 0, 1, 2, NULL, '2027-01-01 12:00:00+00', '{"suite_version":1,"seed":8,"gpu":"GPU of old","gpu_arch":null,"gpu_uuid":"old","driver":null,"compiler":null,"packages":{}}', '{"pass":1}', '[]');
INSERT INTO public.jobs VALUES (2, 2, 'sm_75', 'done', 1, 0, 2, 1, NULL, '2027-01-01 12:00:00+00', '{"suite_version":1,"seed":8,"gpu":"GPU of first","gpu_arch":null,"gpu_uuid":"first","driver":null,"compiler":null,"packages":{}}', '{"pass":3}', '[]');
INSERT INTO public.jobs VALUES (3, 2, 'sm_86', 'done', 1, 0, 2, 2, NULL, '2027-01-01 12:00:00+00', '{"suite_version":1,"seed":8,"gpu":"GPU of first","gpu_arch":null,"gpu_uuid":"first","driver":null,"compiler":null,"packages":{}}', '{"pass":3}', '[]');
INSERT INTO public.jobs VALUES (4, 3, 'sm_86', 'done', 1, 0, 2, 2, NULL, '2027-01-01 12:00:00+00', '{"suite_version":1,"seed":8,"gpu":"GPU of first","gpu_arch":null,"gpu_uuid":"first","driver":null,"compiler":null,"packages":{}}', '{"wrong":1}', '[]');
INSERT INTO public.jobs VALUES (5, 4, 'sm_86', 'done', 1, 0, 3, 2, NULL, '2027-01-01 12:00:00+00', '{"suite_version":1,"seed":8,"gpu":"GPU of second","gpu_arch":null,"gpu_uuid":"second","driver":null,"compiler":null,"packages":{}}', '{"wrong":1}', '[]');
INSERT INTO public.jobs VALUES (6, 5, 'sm_86', 'done', 1, 0, 3, 2, NULL, '2027-01-01 12:00:00+00', '{"suite_version":1,"seed":8,"gpu":"GPU of second","gpu_arch":null,"gpu_uuid":"second","driver":null,"compiler":null,"packages":{}}', '{"pass":1}', '[]');
INSERT INTO public.jobs VALUES (7, 6, 'sm_86', 'done', 1, 0, 2, 2, NULL, '2027-01-01 12:00:00+00', '{"suite_version":1,"seed":8,"gpu":"GPU of first","gpu_arch":null,"gpu_uuid":"first","driver":null,"compiler":null,"packages":{}}', '{}', '["Untested: copy.rows.e5m2. It has no rows."]');
INSERT INTO public.jobs VALUES (8, 7, 'sm_86', 'error', 3, 3, 2, 2, NULL, '2027-01-01 12:00:00+00', NULL, '{}', '["Try 1 of 3 failed on first: the disk is full","Try 2 of 3 failed on first: the disk is full","Try 3 of 3 failed on first: the disk is full"]');
INSERT INTO public.jobs VALUES (9, 8, 'sm_75', 'queued', 0, 0, NULL, NULL, NULL, NULL, NULL, '{}', '[]');
INSERT INTO public.results VALUES (1, 1);
INSERT INTO public.results VALUES (2, 2);
INSERT INTO public.results VALUES (2, 3);
INSERT INTO public.results VALUES (2, 4);
INSERT INTO public.results VALUES (3, 1);
INSERT INTO public.results VALUES (3, 5);
INSERT INTO public.results VALUES (3, 6);
INSERT INTO public.results VALUES (4, 7);
INSERT INTO public.results VALUES (5, 8);
INSERT INTO public.results VALUES (6, 9);
INSERT INTO public.runs VALUES (1, 1, '{"target":"kernels","version":"0.9","archs":["sm_86"],"ops":["cast.f32.e4m3fn"],"suites":[],"depth":null,"seed":8,"min_evidence":"compiled"}', 0, 'submitter', '2027-01-01 12:00:00+00', '2027-01-01 12:00:00+00');
INSERT INTO public.runs VALUES (2, 2, '{"target":"kernels","version":"1.0+aa","archs":["sm_75","sm_86"],"ops":["cast.f32.e4m3fn","cast.f32.e5m2","copy.fill.e5m2"],"suites":[],"depth":null,"seed":8,"min_evidence":"compiled"}', 0, 'submitter', '2027-01-01 12:00:00+00', '2027-01-01 12:00:00+00');
INSERT INTO public.runs VALUES (3, 2, '{"target":"kernels","version":"1.0+aa","archs":["sm_86"],"ops":["cast.f32.e4m3fn"],"suites":[],"depth":null,"seed":8,"min_evidence":"compiled"}', 0, 'submitter', '2027-01-01 12:00:00+00', '2027-01-01 12:00:00+00');
INSERT INTO public.runs VALUES (4, 2, '{"target":"kernels","version":"1.0+aa","archs":["sm_86"],"ops":["cast.f32.e5m2"],"suites":[],"depth":null,"seed":8,"min_evidence":"compiled"}', 0, 'submitter', '2027-01-01 12:00:00+00', '2027-01-01 12:00:00+00');
INSERT INTO public.runs VALUES (5, 2, '{"target":"kernels","version":"1.0+aa","archs":["sm_86"],"ops":["cast.f32.e4m3fn"],"suites":[],"depth":null,"seed":8,"min_evidence":"compiled"}', 0, 'submitter', '2027-01-01 12:00:00+00', '2027-01-01 12:00:00+00');
INSERT INTO public.runs VALUES (6, 2, '{"target":"kernels","version":"1.0+aa","archs":["sm_86"],"ops":["copy.rows.e5m2"],"suites":[],"depth":null,"seed":8,"min_evidence":"compiled"}', 0, 'submitter', '2027-01-01 12:00:00+00', '2027-01-01 12:00:00+00');
INSERT INTO public.runs VALUES (7, 2, '{"target":"kernels","version":"1.0+aa","archs":["sm_86"],"ops":["cast.f32.e4m3fn"],"suites":[],"depth":null,"seed":3,"min_evidence":"compiled"}', 0, 'submitter', '2027-01-01 12:00:00+00', '2027-01-01 12:00:00+00');
INSERT INTO public.runs VALUES (8, 2, '{"target":"kernels","version":"1.0+aa","archs":["sm_75"],"ops":["cast.f32.e4m3fn"],"suites":[],"depth":null,"seed":8,"min_evidence":"forwarded"}', 1, 'submitter', '2027-01-01 12:00:00+00', NULL);
INSERT INTO public.tokens VALUES (1, 'submitter', '\x9e28d0b6f90f91142ae116a39b3dd5ec22087384078e99c13880e3107c71f61b', '["submit"]', '2027-01-01 12:00:00+00', NULL);
INSERT INTO public.tokens VALUES (3, 'first', '\x4fe8bdc0669dc88ddf6a78ca102cfb5564bd90970c4379e501ceb5fc2e77b97a', '["worker"]', '2027-01-01 12:00:00+00', NULL);
INSERT INTO public.tokens VALUES (4, 'second', '\x3a89d5da01dbb01d503d196edd4fd58738ed34ab6c6ab63adb42b959a52fa2da', '["worker"]', '2027-01-01 12:00:00+00', NULL);
INSERT INTO public.tokens VALUES (2, 'old', '\x1c70851f06c5dadc9bb9c19102d17a1eeb54c8a45c3e172216cf697ce0a91e1e', '["worker"]', '2027-01-01 12:00:00+00', '2027-01-01 12:00:00+00');
INSERT INTO public.versions VALUES (1, 'kernels', '0.9', '{"name":"kernels","version":"0.9","archs":["sm_75","sm_86"],"evidence":{"sm_75":"forwarded","sm_86":"native"}}');
INSERT INTO public.versions VALUES (2, 'kernels', '1.0+aa', '{"name":"kernels","version":"1.0+aa","archs":["sm_75","sm_86"],"evidence":{"sm_75":"forwarded","sm_86":"native"}}');
INSERT INTO public.workers VALUES (1, 2, 'old', '{"name":"old","gpus":[],"targets":[{"name":"kernels","version":"0.9","archs":["sm_75","sm_86"],"evidence":{"sm_75":"forwarded","sm_86":"native"}}]}', '2027-01-01 12:00:00+00', '2027-01-01 12:00:00+00');
INSERT INTO public.workers VALUES (2, 3, 'first', '{"name":"first","gpus":[],"targets":[{"name":"kernels","version":"1.0+aa","archs":["sm_75","sm_86"],"evidence":{"sm_75":"forwarded","sm_86":"native"}}]}', '2027-01-01 12:00:00+00', NULL);
INSERT INTO public.workers VALUES (3, 4, 'second', '{"name":"second","gpus":[],"targets":[{"name":"kernels","version":"1.0+aa","archs":["sm_75","sm_86"],"evidence":{"sm_75":"forwarded","sm_86":"native"}}]}', '2027-01-01 12:00:00+00', NULL);
SELECT pg_catalog.setval('public.details_id_seq', 9, true);
SELECT pg_catalog.setval('public.jobs_id_seq', 9, true);
SELECT pg_catalog.setval('public.runs_id_seq', 8, true);
SELECT pg_catalog.setval('public.tokens_id_seq', 4, true);
SELECT pg_catalog.setval('public.versions_id_seq', 3, true);
SELECT pg_catalog.setval('public.workers_id_seq', 3, true);
ALTER TABLE ONLY public.alembic_version
    ADD CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num);
ALTER TABLE ONLY public.abilities
    ADD CONSTRAINT pk_abilities PRIMARY KEY (worker_id, version_id, arch);
ALTER TABLE ONLY public.cells
    ADD CONSTRAINT pk_cells PRIMARY KEY (version_id, arch, op);
ALTER TABLE ONLY public.details
    ADD CONSTRAINT pk_details PRIMARY KEY (id);
ALTER TABLE ONLY public.gaps
    ADD CONSTRAINT pk_gaps PRIMARY KEY (version_id, arch, op);
ALTER TABLE ONLY public.heads
    ADD CONSTRAINT pk_heads PRIMARY KEY (target);
ALTER TABLE ONLY public.jobs
    ADD CONSTRAINT pk_jobs PRIMARY KEY (id);
ALTER TABLE ONLY public.results
    ADD CONSTRAINT pk_results PRIMARY KEY (job_id, detail_id);
ALTER TABLE ONLY public.runs
    ADD CONSTRAINT pk_runs PRIMARY KEY (id);
ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT pk_tokens PRIMARY KEY (id);
ALTER TABLE ONLY public.versions
    ADD CONSTRAINT pk_versions PRIMARY KEY (id);
ALTER TABLE ONLY public.workers
    ADD CONSTRAINT pk_workers PRIMARY KEY (id);
ALTER TABLE ONLY public.details
    ADD CONSTRAINT uq_details_digest UNIQUE (digest);
ALTER TABLE ONLY public.jobs
    ADD CONSTRAINT uq_jobs_run_id_arch UNIQUE (run_id, arch);
ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT uq_tokens_digest UNIQUE (digest);
ALTER TABLE ONLY public.versions
    ADD CONSTRAINT uq_versions_target_name UNIQUE (target, name);
CREATE INDEX ix_abilities_version_id_arch_evidence ON public.abilities USING btree (version_id, arch, evidence);
CREATE INDEX ix_details_op_arch ON public.details USING btree (op, arch);
CREATE INDEX ix_jobs_state_id ON public.jobs USING btree (state, id);
CREATE INDEX ix_runs_finished_at ON public.runs USING btree (finished_at);
CREATE INDEX ix_runs_version_id ON public.runs USING btree (version_id);
ALTER TABLE ONLY public.abilities
    ADD CONSTRAINT fk_abilities_version_id FOREIGN KEY (version_id) REFERENCES public.versions(id);
ALTER TABLE ONLY public.abilities
    ADD CONSTRAINT fk_abilities_worker_id FOREIGN KEY (worker_id) REFERENCES public.workers(id);
ALTER TABLE ONLY public.cells
    ADD CONSTRAINT fk_cells_version_id FOREIGN KEY (version_id) REFERENCES public.versions(id);
ALTER TABLE ONLY public.gaps
    ADD CONSTRAINT fk_gaps_version_id FOREIGN KEY (version_id) REFERENCES public.versions(id);
ALTER TABLE ONLY public.heads
    ADD CONSTRAINT fk_heads_version_id FOREIGN KEY (version_id) REFERENCES public.versions(id);
ALTER TABLE ONLY public.jobs
    ADD CONSTRAINT fk_jobs_run_id FOREIGN KEY (run_id) REFERENCES public.runs(id);
ALTER TABLE ONLY public.jobs
    ADD CONSTRAINT fk_jobs_worker_id FOREIGN KEY (worker_id) REFERENCES public.workers(id);
ALTER TABLE ONLY public.results
    ADD CONSTRAINT fk_results_detail_id FOREIGN KEY (detail_id) REFERENCES public.details(id);
ALTER TABLE ONLY public.results
    ADD CONSTRAINT fk_results_job_id FOREIGN KEY (job_id) REFERENCES public.jobs(id);
ALTER TABLE ONLY public.runs
    ADD CONSTRAINT fk_runs_version_id FOREIGN KEY (version_id) REFERENCES public.versions(id);
ALTER TABLE ONLY public.workers
    ADD CONSTRAINT fk_workers_token_id FOREIGN KEY (token_id) REFERENCES public.tokens(id);
