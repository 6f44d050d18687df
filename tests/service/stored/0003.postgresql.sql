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
CREATE TABLE public.alembic_version (
    version_num character varying(32) NOT NULL
);
CREATE TABLE public.bundles (
    digest text NOT NULL,
    data bytea NOT NULL
);
CREATE TABLE public.checks (
    id integer NOT NULL,
    project text NOT NULL,
    line text NOT NULL,
    commit text NOT NULL,
    event text NOT NULL,
    is_current boolean NOT NULL,
    approved_by text,
    state character varying(16) NOT NULL,
    description text NOT NULL,
    base_commit text,
    base_problem text,
    gate text NOT NULL,
    run_id integer,
    base_run_id integer,
    notes text NOT NULL,
    manifest_diff text NOT NULL,
    created_at timestamp with time zone NOT NULL,
    finished_at timestamp with time zone
);
CREATE SEQUENCE public.checks_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.checks_id_seq OWNED BY public.checks.id;
CREATE TABLE public.columns (
    version_id integer NOT NULL,
    arch text NOT NULL,
    stamp bigint NOT NULL,
    cells bytea NOT NULL,
    gaps bytea NOT NULL
);
CREATE TABLE public.deliveries (
    id integer NOT NULL,
    target text NOT NULL,
    kind character varying(16) NOT NULL,
    key text NOT NULL,
    subject text NOT NULL,
    state character varying(16) NOT NULL,
    summary text NOT NULL,
    outcome text NOT NULL,
    payload text NOT NULL,
    tries integer NOT NULL,
    unanswered integer NOT NULL,
    check_id integer,
    hook_id integer,
    created_at timestamp with time zone NOT NULL,
    updated_at timestamp with time zone NOT NULL
);
CREATE SEQUENCE public.deliveries_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.deliveries_id_seq OWNED BY public.deliveries.id;
CREATE TABLE public.details (
    id integer NOT NULL,
    digest bytea NOT NULL,
    target text NOT NULL,
    result bytea NOT NULL
);
CREATE SEQUENCE public.details_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.details_id_seq OWNED BY public.details.id;
CREATE TABLE public.hooks (
    id integer NOT NULL,
    url text NOT NULL,
    secret text NOT NULL,
    target text,
    events text NOT NULL,
    quiet_until timestamp with time zone
);
CREATE SEQUENCE public.hooks_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.hooks_id_seq OWNED BY public.hooks.id;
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
    notes text NOT NULL,
    version_id integer NOT NULL,
    need text NOT NULL,
    min_evidence smallint NOT NULL,
    kind text,
    reused_id integer,
    rejection text,
    results bytea,
    remarks bytea
);
CREATE SEQUENCE public.jobs_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.jobs_id_seq OWNED BY public.jobs.id;
CREATE TABLE public.kinds (
    digest text NOT NULL,
    abilities text NOT NULL
);
CREATE TABLE public.replicas (
    name text NOT NULL,
    seen_at timestamp with time zone NOT NULL
);
CREATE TABLE public.repositories (
    project text NOT NULL,
    uid text NOT NULL,
    forge text NOT NULL,
    url text NOT NULL,
    api_url text NOT NULL,
    path text NOT NULL,
    manifest text NOT NULL,
    secret text NOT NULL,
    token text,
    quiet_until timestamp with time zone
);
CREATE TABLE public.revisions (
    id integer NOT NULL,
    target text NOT NULL,
    name text NOT NULL,
    version_id integer NOT NULL,
    is_tag boolean NOT NULL,
    "position" integer,
    created_at timestamp with time zone NOT NULL
);
CREATE SEQUENCE public.revisions_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.revisions_id_seq OWNED BY public.revisions.id;
CREATE TABLE public.runs (
    id integer NOT NULL,
    version_id integer NOT NULL,
    request text NOT NULL,
    submitted_by text NOT NULL,
    created_at timestamp with time zone NOT NULL,
    finished_at timestamp with time zone,
    uid text NOT NULL,
    deadline_at timestamp with time zone NOT NULL,
    key text,
    keyed_request bytea
);
CREATE SEQUENCE public.runs_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.runs_id_seq OWNED BY public.runs.id;
CREATE TABLE public.targets (
    name text NOT NULL,
    is_project boolean NOT NULL,
    is_public boolean NOT NULL,
    version_id integer,
    revision text,
    has_results boolean NOT NULL,
    published text,
    published_at timestamp with time zone
);
CREATE TABLE public.tokens (
    id integer NOT NULL,
    name text NOT NULL,
    digest bytea NOT NULL,
    scopes text NOT NULL,
    created_at timestamp with time zone NOT NULL,
    revoked_at timestamp with time zone,
    projects text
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
    announced text,
    used_at timestamp with time zone NOT NULL,
    bundle text,
    contents text
);
CREATE SEQUENCE public.versions_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.versions_id_seq OWNED BY public.versions.id;
CREATE TABLE public.work (
    id integer NOT NULL,
    uid text NOT NULL,
    task character varying(16) NOT NULL,
    subject integer NOT NULL,
    lane text NOT NULL,
    peer text NOT NULL,
    delay_s double precision NOT NULL,
    is_handed_over boolean NOT NULL
);
CREATE SEQUENCE public.work_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.work_id_seq OWNED BY public.work.id;
CREATE TABLE public.workers (
    id integer NOT NULL,
    token_id integer NOT NULL,
    name text NOT NULL,
    offer text NOT NULL,
    seen_at timestamp with time zone NOT NULL,
    left_at timestamp with time zone,
    kind text
);
CREATE SEQUENCE public.workers_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.workers_id_seq OWNED BY public.workers.id;
ALTER TABLE ONLY public.checks ALTER COLUMN id SET DEFAULT nextval('public.checks_id_seq'::regclass);
ALTER TABLE ONLY public.deliveries ALTER COLUMN id SET DEFAULT nextval('public.deliveries_id_seq'::regclass);
ALTER TABLE ONLY public.details ALTER COLUMN id SET DEFAULT nextval('public.details_id_seq'::regclass);
ALTER TABLE ONLY public.hooks ALTER COLUMN id SET DEFAULT nextval('public.hooks_id_seq'::regclass);
ALTER TABLE ONLY public.jobs ALTER COLUMN id SET DEFAULT nextval('public.jobs_id_seq'::regclass);
ALTER TABLE ONLY public.revisions ALTER COLUMN id SET DEFAULT nextval('public.revisions_id_seq'::regclass);
ALTER TABLE ONLY public.runs ALTER COLUMN id SET DEFAULT nextval('public.runs_id_seq'::regclass);
ALTER TABLE ONLY public.tokens ALTER COLUMN id SET DEFAULT nextval('public.tokens_id_seq'::regclass);
ALTER TABLE ONLY public.versions ALTER COLUMN id SET DEFAULT nextval('public.versions_id_seq'::regclass);
ALTER TABLE ONLY public.work ALTER COLUMN id SET DEFAULT nextval('public.work_id_seq'::regclass);
ALTER TABLE ONLY public.workers ALTER COLUMN id SET DEFAULT nextval('public.workers_id_seq'::regclass);
INSERT INTO public.alembic_version VALUES ('0003');
INSERT INTO public.bundles VALUES ('f76741140a85a71084696c7ef935f8ccc5fd017fa9e16db949d7dee09c6dd949', '\x1f8b08000000000000ffedd4dd6ac230140770af7d8a722e4757faad087b925246ade956cd87240d38c4775fa230b60cdc8d13c6febf9ba427a7a785e42419f64bd14d7a3c3caeaddc70966c8d92b39b4a9dba2ccfa3138e69f6697e8e67795ad4b3280d0bfd066ba64e475118fe2f8e3428ed0e00adb2984427c78119f7401fc7229994e014bb34be61dad0aa6963e2a3dcb9e9f1740aebc1dfd277664a7a1b866fca37f5b5feff3e5f6415faff2ebef679b87a1b7e53afed7f9ee7c1fd9f56798afdbf07d909163d452446c9686e94d53d332ed0d083bb16a89d77ba7fbd048c785e5414477eb2acdd52d3ec98968cb7ed5ced2f39e7eb6428f28495a218a44b326f62adb8ff845f2357efe5927af0a5949dfc20ad607c65ebd2bd10fe21000000000000000000000000000000fce41d4c0e055b00280000');
INSERT INTO public.bundles VALUES ('f707a158511cd66661e692efc86e26c187c30e53d8af59b6104faf27ee58f3fb', '\x1f8b08000000000000ffedd4dd6ac230140770affb14e1dc08a32bfdb28ab0272965d49a6e9df990a60187f8ee4b2b8c2d0377e384e1ff7793d3937052484ea276bf92f5d07787c78d555bc1a337a3d5ecaa62a7c8f36974fc314ebec4533e49e3ac98b1d82ff417ac19ea9e313f7d2f8ed4eade5d005a2721c95a752d37ee833eaf453468292874cbc496f786d6651592e8d4ce85c7d3c9af07ff4b539b216aac9fbeaab1a92ff5ffcf78992cd0ff37f1bdcffdd9eb180ff5d2f9a769e6bdfff1224d70feb7a06ac9d91323d9294e81d1b66fb87189921edcb3405550f7cdeb94981bf9bc5ccc433606ab625e054159ee78afb8a8aa40efcf8ba6f7a4cdd288e7326b955b65dee5468b718f718e5cc197f306070a19693b8c83b2928bb52d72b7a3ff8b000000000000000000000000000000f08b0fd4d9b52900280000');
INSERT INTO public.bundles VALUES ('70384421ea721f7925325286e6a4894139a94128576a546c27b2fb3236512843', '\x1f8b08000000000000ffedd5dd6ac230140770affb142137c2e86afa6115614f52caa835759df990a4650ef1dd9756183317b20b276cfbff6e929e1c4e7a919344cd7e29abceb487c775af368247af56abc94d3127cfb27174fc91c55fe6633c4e589a4f08f30bfd84de769521c40fff1747da68e30e005dc52195956a1b6edd07fd3c1651a7a5a0a14b131b6e2c5d15654845ab766e7a3c9dfc7af0bbd495eda2baf7c3373534f5b5fe67697cd9ff6c11e709faff1e6633f266b4da92f120346912f14ca68d0afc44f8932eef797ff53686a6bed6ff49927aef3f9b2731faff1e542539792254b68ad3c0eaded4dcba40411fdcb340cba032f5cb18985af9bc984f43324c96f9b40c82a2d871a3b828cb40efcf49de35e2b2ecbb5c6b31ec31ac5157707bdee040434275df0d83ea2517ab3ecfdc8efe2f0200000000000000000000000000c0377c00488f455700280000');
INSERT INTO public.checks VALUES (1, 'mine', 'push main', '49e2f63afb0381504098f0cdfbbfda24cb2e77df', '{"kind":"push","ref":"main","commit":"49e2f63afb0381504098f0cdfbbfda24cb2e77df","before":null,"pull":null,"base_branch":null,"is_fork":false,"is_closed":false,"changed_at":null}', true, NULL, 'success', '"No regression: 2 new. Cells: 1 native; 1 forwarded."', NULL, NULL, '{"depth":null,"large":true,"timeout_s":20.0,"deadline_s":21600,"min_evidence":"compiled","evidence":{}}', 9, NULL, '[]', '"--- base/fp8matrix.toml\n+++ head/fp8matrix.toml\n@@ -0,0 +1,8 @@\n+name = \"mine\"\n+sources = [\"*.cu\"]\n+archs = [''sm_75'', ''sm_86'']\n+\n+[[kernel]]\n+ops = [''cast.f32.e4m3fn'']\n+symbol = \"cast\"\n+args = [\"x\", \"out\", \"numel:u64\"]\n"', '2027-01-01 12:00:00+00', '2027-01-01 12:00:00+00');
INSERT INTO public.checks VALUES (2, 'mine', 'pull 1', '37892aafc5278fcf331bc434097212857009d3b5', '{"kind":"pull","ref":"topic","commit":"37892aafc5278fcf331bc434097212857009d3b5","before":null,"pull":1,"base_branch":"main","is_fork":false,"is_closed":false,"changed_at":"2026-01-01T00:00:01Z"}', true, NULL, 'failure', '"2 cells got worse: `cast.f32.e4m3fn` gave wrong bits: rounding."', '49e2f63afb0381504098f0cdfbbfda24cb2e77df', NULL, '{"depth":null,"large":true,"timeout_s":20.0,"deadline_s":21600,"min_evidence":"compiled","evidence":{}}', 11, 10, '[]', '""', '2027-01-01 12:00:00+00', '2027-01-01 12:00:00+00');
INSERT INTO public.columns VALUES (1, 'sm_86', 3195375588614812850, '\x785eab564a4e2c2ed14b3336d24b35c9354ecb53b28a562a482c2e56d251ca4b2cc92c4b55d2898ed5494bcc294ed5c92bcdc981328162d186b1b1b500a0e81532', '\x785eabae0500017500f9');
INSERT INTO public.columns VALUES (2, 'sm_75', 4398050000125373428, '\x785eab564a4e2c2ed14b3336d24b35c9354ecb53b28a562a482c2e56d2514acb2f2a4f2c4a494d51d2898ed5494bcc294ed5c92bcdc981328162d146b1b13a482698e61a91acbf160004e42b33', '\x785eabae0500017500f9');
INSERT INTO public.columns VALUES (2, 'sm_86', 2995588322850869431, '\x785ea593cb4ec33010457fa5f2dab2a02fa1fe005b36aca22872ec49eae2d8911f2da5eabf338d439a22da0ad88eec3b77ee9c3910c17d60d56cca60decc2a435619d9396b6a4289e1416d81d08c381b8d54a9688d8400ae5146f9a004c9697011a8895ad38a6b0f34cb6936a3f33ca723f54533bda3dd0b111ec0b022d842d8764f927a76205b7052894056a4e5dea313d82a09460056be9c62bfe8c16323ec8d6674c9c51b5975de48dd467cfafcf23ab1d5a452ce0772ec9c2e06a7f0d43c5426b2d25a7d72db771a82c8fb09bf0dbb3c0970a7c29af1d2df4cd2abda802c3ec0d92bc97562ca60c4b6651bfecea08fee3766baadaad356fff0394d62a01e7e47e3808b352f35e230e2c2d850a8a6d5d0001a96385122e0a77c12688fcb513c97b295753bee24ca207132ec5b281c6c40dc15464c58a5b42e7c70888464fd1a6f6d305196083b537b91bd88a87bbe8a6b19dc729ad845c8468474b90eb7f6ff648f9f20004714', '\x785eab564ace2fa8d42bca2f2fd64b35cd3552b252f22c51c8482c56c8cb57008b2ad50200e2190c05');
INSERT INTO public.columns VALUES (4, 'sm_86', 1108707955689361010, '\x785eab564a4e2c2ed14b3336d24b35c9354ecb53b28a562a482c2e56d251ca4b2cc92c4b55d2898ed5494bcc294ed5c92bcdc981328162d196b1b1b500a108153a', '\x785eabae0500017500f9');
INSERT INTO public.columns VALUES (5, 'sm_75', 8430371021331996751, '\x785eab564a4e2c2ed14b3336d24b35c9354ecb53b28a562a482c2e56d2514acb2f2a4f2c4a494d51d2898ed5494bcc294ed5c92bcdc981328162d18606b1b1b500feeb1699', '\x785eabae0500017500f9');
INSERT INTO public.columns VALUES (5, 'sm_86', 1754343210357564252, '\x785eab564a4e2c2ed14b3336d24b35c9354ecb53b28a562a482c2e56d251ca4b2cc92c4b55d2898ed5494bcc294ed5c92bcdc981328162d18686b1b1b500b5a71563', '\x785eabae0500017500f9');
INSERT INTO public.columns VALUES (6, 'sm_75', 4581632991272037762, '\x785e0dc8310a80300c00c0bf640e05ad935f09198a4d44a829a42d1dc4bfeb8df7c0915a0f1ad720db1dd56027985eed0404ad3e9367c980045e87e5eb7fc6ee43d04629a8a9344162a465637e3f02e31a72', '\x785eabae0500017500f9');
INSERT INTO public.columns VALUES (6, 'sm_86', 5054435875969075662, '\x785eab564a4e2c2ed14b3336d24b35c9354ecb53b28a562a2fcacf4b57d251ca4b2cc92c4b55d289562aca2fcd4bc9040ac6ea941495a6eae495e6e4e8a425e614a7ea44c7ea441b9ac6c6d60200ad3f193c', '\x785eabae0500017500f9');
INSERT INTO public.deliveries VALUES (1, 'mine', 'event', '12b9377cbe7e5c94e8a70d9d23929523d14afa954793130f8a3959c7b849aca8', '7cd1b1e9e0544eaa96733f2a274713af', 'done', '"push main at 49e2f63"', '"Check 1: run 9."', '', 0, 0, 1, NULL, '2027-01-01 12:00:00+00', '2027-01-01 12:00:00+00');
INSERT INTO public.deliveries VALUES (5, 'mine', 'event', '7ac1b8d7010bb6cd3a3e84e7f90136b880bbc899e428ece49333372911ab9052', '115a9662ed8845b28a9b65e46d460e6b', 'done', '"pull 1 at 37892aa"', '"Check 2: run 11."', '', 0, 0, 2, NULL, '2027-01-01 12:00:00+00', '2027-01-01 12:00:00+00');
INSERT INTO public.deliveries VALUES (2, 'mine', 'status', '88175df87b1d430491d39e3f3591036e', 'status mine push 49e2f63afb0381504098f0cdfbbfda24cb2e77df', 'done', '"running for 49e2f63"', '"Delivered."', '{"commit":"49e2f63afb0381504098f0cdfbbfda24cb2e77df","places":["main"],"context":"fp8matrix/mine/push","state":"running","description":"Waiting for results on sm_75, sm_86.","page":"/runs/9"}', 1, 0, 1, NULL, '2027-01-01 12:00:00+00', '2027-01-01 12:00:00+00');
INSERT INTO public.deliveries VALUES (7, 'mine', 'comment', '5be913b56dee4634a8679b62f80db48d', 'comment mine pull 1', 'skipped', '"running for 37892aa"', '"There is no comment to bring up to date yet."', '{"pull":1,"body":"### fp8matrix `mine`: running\n\nCommit `37892aafc5`, against `49e2f63afb`: `Waiting for results on sm_75, sm_86.`","page":"/runs/11","only_edits":true}', 1, 0, 2, NULL, '2027-01-01 12:00:00+00', '2027-01-01 12:00:00+00');
INSERT INTO public.deliveries VALUES (4, 'mine', 'webhook', 'msg_f2cbd4dd24701fa391e3f5ac3b1c4ded', 'f932ba476057488e8111a283b31b0a3c', 'done', '"run.finished to webhook 1"', '"Delivered."', '{"type":"run.finished","timestamp":"2027-01-01T12:00:00Z","data":{"id":9,"url":"/api/v1/runs/9","state":"done","request":{"target":"mine","version":"f707a158511c","archs":["sm_75","sm_86"],"ops":[],"suites":[],"depth":null,"seed":8,"min_evidence":"compiled","large":true,"timeout_s":20.0,"deadline_s":21600,"reuse":true,"publish":false,"commit":"49e2f63afb0381504098f0cdfbbfda24cb2e77df","tag":null},"submitted_by":"forge webhook","created_at":"2027-01-01T12:00:00Z","deadline_at":"2027-01-01T18:00:00Z","finished_at":"2027-01-01T12:00:00Z","jobs":[{"id":10,"arch":"sm_75","state":"done","waiting_for":null,"attempt":1,"worker":"first","evidence":"forwarded","min_evidence":"compiled","reused_from":null,"rejection":null,"verdicts":{"pass":1},"notes":[]},{"id":11,"arch":"sm_86","state":"done","waiting_for":null,"attempt":1,"worker":"first","evidence":"native","min_evidence":"compiled","reused_from":null,"rejection":null,"verdicts":{"pass":1},"notes":[]}]}}', 1, 0, NULL, 1, '2027-01-01 12:00:00+00', '2027-01-01 12:00:00+00');
INSERT INTO public.deliveries VALUES (3, 'mine', 'status', '2dae2a8c9cdc417cb8fb50d6dd5a9058', 'status mine push 49e2f63afb0381504098f0cdfbbfda24cb2e77df', 'done', '"success for 49e2f63"', '"Delivered."', '{"commit":"49e2f63afb0381504098f0cdfbbfda24cb2e77df","places":["main"],"context":"fp8matrix/mine/push","state":"success","description":"No regression: 2 new. Cells: 1 native; 1 forwarded.","page":"/runs/9"}', 1, 0, 1, NULL, '2027-01-01 12:00:00+00', '2027-01-01 12:00:00+00');
INSERT INTO public.deliveries VALUES (9, 'mine', 'status', 'e433b70a7534464aa1a6b76b7db6bab9', 'status mine pull 37892aafc5278fcf331bc434097212857009d3b5', 'done', '"failure for 37892aa"', '"Delivered."', '{"commit":"37892aafc5278fcf331bc434097212857009d3b5","places":["topic"],"context":"fp8matrix/mine/pull","state":"failure","description":"2 cells got worse: `cast.f32.e4m3fn` gave wrong bits: rounding.","page":"/runs/11"}', 1, 0, 2, NULL, '2027-01-01 12:00:00+00', '2027-01-01 12:00:00+00');
INSERT INTO public.deliveries VALUES (6, 'mine', 'status', '0828d227781742f3a2199cbf1597ea09', 'status mine pull 37892aafc5278fcf331bc434097212857009d3b5', 'done', '"running for 37892aa"', '"Delivered."', '{"commit":"37892aafc5278fcf331bc434097212857009d3b5","places":["topic"],"context":"fp8matrix/mine/pull","state":"running","description":"Waiting for results on sm_75, sm_86.","page":"/runs/11"}', 1, 0, 2, NULL, '2027-01-01 12:00:00+00', '2027-01-01 12:00:00+00');
INSERT INTO public.deliveries VALUES (8, 'mine', 'webhook', 'msg_d109e90a89bff17a99300dccdc47caeb', 'f351968ed16749a5b23a71df705c35c6', 'done', '"run.finished to webhook 1"', '"Delivered."', '{"type":"run.finished","timestamp":"2027-01-01T12:00:00Z","data":{"id":10,"url":"/api/v1/runs/10","state":"done","request":{"target":"mine","version":"f707a158511c","archs":["sm_75","sm_86"],"ops":[],"suites":[],"depth":null,"seed":8,"min_evidence":"compiled","large":true,"timeout_s":20.0,"deadline_s":21600,"reuse":true,"publish":false,"commit":"49e2f63afb0381504098f0cdfbbfda24cb2e77df","tag":null},"submitted_by":"forge webhook","created_at":"2027-01-01T12:00:00Z","deadline_at":"2027-01-01T18:00:00Z","finished_at":"2027-01-01T12:00:00Z","jobs":[{"id":12,"arch":"sm_75","state":"done","waiting_for":null,"attempt":0,"worker":null,"evidence":"forwarded","min_evidence":"forwarded","reused_from":9,"rejection":null,"verdicts":{"pass":1},"notes":[]},{"id":13,"arch":"sm_86","state":"done","waiting_for":null,"attempt":0,"worker":null,"evidence":"native","min_evidence":"native","reused_from":9,"rejection":null,"verdicts":{"pass":1},"notes":[]}]}}', 1, 0, NULL, 1, '2027-01-01 12:00:00+00', '2027-01-01 12:00:00+00');
INSERT INTO public.deliveries VALUES (10, 'mine', 'comment', 'a50dbcb48ef74dc69781182b1d56924d', 'comment mine pull 1', 'done', '"failure for 37892aa"', '"Delivered."', '{"pull":1,"body":"### fp8matrix `mine`: failed\n\nCommit `37892aafc5`, against `49e2f63afb`: `2 cells got worse: ''cast.f32.e4m3fn'' gave wrong bits: rounding.`\n\n#### Causes\n\n- `''cast.f32.e4m3fn'' gave wrong bits: rounding`\n  - `''cast.f32.e4m3fn'' on sm_86: // wrong cast.f32.e4m3fn`\n  - `cast.f32.e4m3fn on sm_75, sm_86`\n\n#### Changes that fail\n\n- **regressed**: `cast.f32.e4m3fn on sm_75, sm_86: pass is now wrong (rounding)`","page":"/runs/11","only_edits":false}', 1, 0, 2, NULL, '2027-01-01 12:00:00+00', '2027-01-01 12:00:00+00');
INSERT INTO public.deliveries VALUES (11, 'mine', 'webhook', 'msg_cd3a1e9cbc2d01a25850726af10562f0', '3b1182a55a1b4e94955b55a068fefa64', 'done', '"regression to webhook 1"', '"Delivered."', '{"type":"regression","timestamp":"2027-01-01T12:00:00Z","data":{"diff":{"target":"mine","base":"f707a158511c","head":"70384421ea72","outcome":"failure","summary":"2 cells got worse: `cast.f32.e4m3fn` gave wrong bits: rounding.","changes":[{"op":"cast.f32.e4m3fn","arch":"sm_75","kind":"regressed","fails":true,"detail":"pass is now wrong (rounding)"},{"op":"cast.f32.e4m3fn","arch":"sm_86","kind":"regressed","fails":true,"detail":"pass is now wrong (rounding)"}],"findings":[{"kind":"wrong","title":"`cast.f32.e4m3fn` gave wrong bits: rounding","details":["`cast.f32.e4m3fn` on sm_86: // wrong cast.f32.e4m3fn\n"],"location":null,"ops":["cast.f32.e4m3fn"],"archs":["sm_75","sm_86"]}],"doubts":[],"known_faults":0,"evidence":{"forwarded":1,"native":1},"manifest_diff":""},"check":{"id":2,"project":"mine","kind":"pull","ref":"topic","pull":1,"commit":"37892aafc5278fcf331bc434097212857009d3b5","base_branch":"main","base_commit":"49e2f63afb0381504098f0cdfbbfda24cb2e77df","is_fork":false,"approved_by":null,"state":"failure","description":"2 cells got worse: `cast.f32.e4m3fn` gave wrong bits: rounding.","run":11,"base_run":10,"version":"70384421ea72","base_version":"f707a158511c","notes":[],"manifest_diff":"","created_at":"2027-01-01T12:00:00Z","finished_at":"2027-01-01T12:00:00Z"}}}', 1, 0, NULL, 1, '2027-01-01 12:00:00+00', '2027-01-01 12:00:00+00');
INSERT INTO public.deliveries VALUES (12, 'mine', 'webhook', 'msg_e774ac565f46b6a9c3336627feb12056', 'dca30ce226b24122bef5b9a048b933de', 'done', '"run.finished to webhook 1"', '"Delivered."', '{"type":"run.finished","timestamp":"2027-01-01T12:00:00Z","data":{"id":11,"url":"/api/v1/runs/11","state":"done","request":{"target":"mine","version":"70384421ea72","archs":["sm_75","sm_86"],"ops":[],"suites":[],"depth":null,"seed":8,"min_evidence":"compiled","large":true,"timeout_s":20.0,"deadline_s":21600,"reuse":true,"publish":false,"commit":"37892aafc5278fcf331bc434097212857009d3b5","tag":null},"submitted_by":"forge webhook","created_at":"2027-01-01T12:00:00Z","deadline_at":"2027-01-01T18:00:00Z","finished_at":"2027-01-01T12:00:00Z","jobs":[{"id":14,"arch":"sm_75","state":"done","waiting_for":null,"attempt":1,"worker":"first","evidence":"forwarded","min_evidence":"forwarded","reused_from":null,"rejection":null,"verdicts":{"wrong":1},"notes":[]},{"id":15,"arch":"sm_86","state":"done","waiting_for":null,"attempt":1,"worker":"first","evidence":"native","min_evidence":"native","reused_from":null,"rejection":null,"verdicts":{"wrong":1},"notes":[]}]}}', 1, 0, NULL, 1, '2027-01-01 12:00:00+00', '2027-01-01 12:00:00+00');
INSERT INTO public.details VALUES (1, '\xd2e9d808e66ad52357c8b5ad40089b4007a973cfba6e022cd0fea1a34d83030a', 'kernels', '\x785e6550ed6ac330107b17ff2e65aca38cbcca18e66a9f53137f71e7a41da5efbe3bd284c17e4ab264e91ea6038dd8cd6026a48289cdc1d426d001f76338bd1ff1239f42111ac85d45e06c3fcf0271891e8b43a10af4b8a0700b928f4ed31ab046399819d90c5fdf07939119467daf6ea24a6628734aa2543f271156c43ff952d3860a02d91c25ed25e33d72675bcb9a9aaa93df15adee182c61818cfe3f63ffd6f1d8baee0962d3a65774939adea44fe40c5d18f954a08f9050573d9e52fc0eb9a56d134fb1357569951bd5325a8232ee72c7b617978bee1b03a47401376d1d6f9526a03a97bd356123398bc3d7959ebfe504914a');
INSERT INTO public.details VALUES (2, '\x05218aa9ae600057a12e63cfa83a18a88c66be997b000170cd52949d7fe24707', 'kernels', '\x785e65905d6ac3301084efa2e7104ad350f0554a111b69e508eb8f5d394e09b97b77716c0a7d9c1966f4ad1ea6038dd8cd6026a48289cdc1d426d201f76338bd1ff1239f42111bc85d25e06c3fcf22f1163d168762854a0b90472ff60dc947a7830d58d71ccc8c6c86afef83c9c80ca3567480a89219ca9c9224d5cf498255f14fbed4b4a982403647597bc5788fdcd9d6b2aea6eaa047556b3b064b58200bcf3fc7fec5f1d8ba9e14a4a6a457749396de842772862e8e3c2ad24748a8573d9e027e87dcd276134fb1356d29ca42b58c96a08c7bdcb1ede0f2a9fb8d0152ba809b36c6a5d20454e7b2531336926f71f8faa5e72fd7cb927f');
INSERT INTO public.details VALUES (3, '\xbf2d106048e8749318862422a78230a297a50de21c060975ef0c218024f08984', 'kernels', '\x785e65905d6ac3400c84efb2cf21949450f0554a59945dd959f617691d2784dcbd128e4da18f3362469ff4341d68c26e0613910a263607539b4807dc8fe3e7e988e77c1213c85dc5e66cbfce22f1163c1687628d9516208f5eec1b920f4eeb1ab076399819d90cdf3f07939119268d680151253394392599543f2719ac8a1ff952d3a60a02d91ca4ed3dc67be0ceb696b53555073da85ad361b48405b2f0fc73ec5f1c8fadeb49a3c494f48a2e6ae843780267e8e2c852913e4042bdeaf912f03be496b69b3886d634a5280bd532598232ede38e6d079797ee378e90d2055cdc18974a11a8ce65a7266c246f71f8fed2eb177b8291ab');
INSERT INTO public.details VALUES (4, '\x86e0043658ea2c004da690fea5b5e12cf67b3a39dfd41e33e054c98abd91cbd2', 'kernels', '\x785e6550ed6ac330107b17ff2e6574ac8cbcca18e66a5f52e34fee9cb4a3f4dd77479a30d84f49962cddc374a009bb194c442a98d81c4c6d021d703f8eefa7237ee4939040ee2a3467fb7916884bf0581c0a55a08705855b907c709ad58035c8c1ccc866f8fa3e988ccc30e97b7513553243995312a5fa3989b022fec9979a365410c8e620692f19ef813bdb5ad6d4549dfcae687587d11216c8e8ff33f66f1d8fadeb9e516cdaf48a2eaae94dfa04ced085914f05fa000975d5e329c5ef905bda36710cada94babdca896c9129469973bb6bdb8dc73df38424a177071eb78ab1481ea5cf6d6848de42c0e5f577afe028b379076');
INSERT INTO public.details VALUES (5, '\xed6acdbb66067042aace84b4444390b96d78039be6b3f0100c20048bc21dc9ce', 'kernels', '\x785e6551496e023110fccac8e71182302288af2468d4d83d8335dee4058210529e915bce79473e9427a40c814b7cabeaaeaeaef659648a2367b1111347c7268956f8002829e5d9b07c9a71679783034d51ee5148b65faf00f9a0153bc9a01c657d6070078e4acb3aed18bd1bc1482a8993d8bc88e88b531ae4b6159653a2b14aeba0187dac538a695ecb1cafd99d32b7cdf757434e353f9f1fef68b35e150309da4c2bd2c9eebcb923c7147bab138c6e657ed329a7de3b38c3cf7889152bba95f5d047766459fd67fac7ca102a0eb9861e20ab69f62ca72a9a631f9d2c65303005549a0cd7e8e74bb5271bcc353786a449875055155c0fd34772e3a39c39a0f32c12fe2257cdbc7d5a74cfdd7ab9ead690f89243f92b2cb6188fbf791c6220637624a77b90a38f135d6f7d67228788db49c6916bfccb2f4da7a92b');
INSERT INTO public.details VALUES (6, '\x9a292178eacdf8ecc5a03ab54e6144042861fd4cbc9ae332d3117b0481fe252b', 'kernels', '\x785e6551cb6ec3300cfb95c2e722d85aac1872dd670c83a1da4a62c42fc84ebba2e8bf8f6eb65c76246951a47c579564e4aa7a35b344f645ed55ca80864aed86e3a1e3b77000496226d025e8f713205f9ce5681854a4ea2e0ceec2629d695e574971046368295c54ffa9242dd13a905f7b15b8141adb68331249a2fab8780f25d9c5435851b98573f27f2832890eaec06e95f9db955a748af087ab4f06411a5a653768e14881ed7f466fc1306839d7566dc058cb3cb199dbd00bf2b812a882c15240ebc8732b787fb4f514b27fb68349995dce6daa81677d2d14c74dae9cb7e038edd67120efcf6466eca7cab1d3356993f20d41ae49667ade0de207be635727c071da0dafa70e0f84b3e060867feff7f8019d1e9ca1');
INSERT INTO public.details VALUES (7, '\x019cd782a546f749935e996f87f218f0a35656eacd5fe210ab0ceb437d43b6a3', 'kernels', '\x785e6551ed6a0231107c9590df2245508aaf22e558737b5e7af96237e707e2bb77523d29f4e7ceee4c6626775b494e5cedde4e2c8983da95cd05a34f952597f5375dd7bc8d1be0246ec44663f7b9c3c867df73720c2851f567067666e9bd6b7285b469399a95d5ee0f5f2b1b59954eedbeb145b2d87d9a43c026f773688be5d572c389dee23107a095a6269e98a48b1eba2f1a5fbd56ed727aea87ece0a34d4f553f74c28922f7ff91eeafb19e4b6dc906d09ae791ddd4489bed0edebc46aac0f0ecc7caf69e02b784f707425c2996b0e4d3c997d278873b723f63db2a94b464058e44957f2fd0f130286a876b61d2e6d9a26933929a948dce6e3467cf9795a1d49b88fc6ac8a06e65e332da798079919c4e1df44f6f07d07fb7d32c2cc1070ae1486e5ae64b968924cfe95d8d7011fc82e3d7a73c7e007893b79b');
INSERT INTO public.details VALUES (8, '\x10a7218e5656799f90e9c6af70fd37b93e3e22ae1a4a37c6f5a377f73dbc7089', 'kernels', '\x785e7d53ed6edb300c7c1541fd63039ee1645d1164c87b0ca80b43b16947884d69fa489c0579f7915617a45b31ff30a0238fe49da8ab0cca0d10e4561ec1218c5e16d2583a2aa7c3a1547b5fc2f3f4b547c2956b0f14f153b379a1239c7407d80241a8823e016127709d6eb9dcd9191c086955f4e0e5f6557a3d2074cd2f7046be157202efd5c0ec9530bd587f7b111a6d0c5e682f16762966b1135faab21259356faa5c0cea048fc077e1f47008cc78cfaaaabce4d99c334e6e318e2375325d1cb991b1beb4170afbcbb437e31f950da9241041b966d29e864d3c98b50fbe3148d3d3c0a36949269f5258f78d03541374ff22cd5d36113bb0818dfb19757b644b0ed01e99459a693aed271508a3be2b4ad66a0476f07ae309d464c7c5be6b7292fd7ff091fd5dc0931a23e5d154ec21b1e5ccbfbd0e4496ec1e2b8cd31ec816c99eca1b3518cc92fbdfb4429e157e4cab3e545b8a15d21aaf933fabe7f58d74fba3b69675b27bcb8d364ee1b0c8e170007bf73ac948c6f66a1cf78aac7a3f9f8d3b2a6722de8d76601d5d6abb8879127fefea36ed4f211eacaa514fd6b82082a135aeb1c60efac4e4fbcfe67c5ba3a0cf41880e531aef3f45389b57316101d01b97bdb2a96f85e8c2c5c22e85a2c6b021889e460bbb5ab636d6322f61b60abb2c5bad37459e97adc1a08768a2cff2f2a4e19c25763f1a15364d7a6fb9104fcbaad7489744cd1f47ad916f8c400a3d5658fa53031ba9723faa40b366f96bf556ea0053464294f7402624fa4e54735515a2af7911e870657c5bad7fdc3e7d59b5ac51de7e03c0465f6d');
INSERT INTO public.details VALUES (9, '\x320be469e0e4db305e074a835b9cf5a25d492bf43b150067bc0913e1bee3abb5', 'kernels', '\x785e6550ed6ac330107b17ff0e61346c84bcca18e66a5f52137fedce495a4adf7d679285c17e4ab264e99eaa004d58d4a066a4889e55a3521668804bebba4b8befe1222490b909cd41f71f02717516a341a12214b7a2702b9275a66665e01a64606164357c7e352a20334cf57d75132552435cbc1725d9c55721656ef343647e846bf24709c111817470927958f0eeb8b04e71cff6c948878af644376ac20801ed7f46ff2d653197baea7b7166ae856f68e6eaeabbae97668e031421e5e3b74659071eebbea74ab275f46913af8ba37ac9a43b84ec7fd7f2ec72ae41b5de46294e9a204ea75c309f63e4d2b27e6f3e82f757902e07de12cd406989e712c24c723083c7fd5e3f496f9822');
INSERT INTO public.details VALUES (10, '\x374324a2b524a14e6fb658bf2cc323034d829bfaf3590ec42d230ede6b53d35a', 'kernels', '\x785e6550ed6ac3300c7c17ff2e251bac94bcca2841b595d4c45f93ecb425f4dd272d5d19ece7e9a4d3ddada6024d584d6f66a48481cdcee422d002d73d1e6337a6b63fe71c8400b217a1380ec783405cbcc364514609aa5f50660b92f356f50ab08a59688c6cfacfd3ce44648649f7f59a2893e9530b4198ec5a502217de97bbd07c8f6779ba19119c1068885e349f2778f35c79c869d30ed98a07459ba21f07c20411ddffc9f0d794c35235d557f37656c317b4b35ebd7f1cc498e7085566f2b7db19e721a0c65b1f92e006b184df703cfb52f44edd5c29a7692048d38bae584463352c8d572da493bddc6a693fe8ed248a92554ad8028c10c219c4d2135f33cd40b9a55720c242d29bc5678d8f6f3cc39c99');
INSERT INTO public.details VALUES (11, '\x3fa43052bec276768c1a2f7e82a466f35b4a2b0bf846fc53d8eec0a2424185a0', 'kernels', '\x785e6552ed6ac3300c7c95e0bf2be90a63ebfa2a6504d5561213db32b2d30f4adf7d12fd58b7fdf4e9a4bb937c361578c06a3666424e188a5918caf2b4944f6def43e84a65efd0b5b88eaf7d9a85006c47a194d8addfe5897ba9278b0225a87e8f82ed919db73a3743d1a116e682c56cb65f0b13b1141894afddccc46693e610a4426e0e5a68db65259159522e6d3e09af9ce28ec2cd59f7ec4c8a0981bbe845e936088fbed4d251ba2a06b2e24c5f571ddf778c0922baff48f76cd561ae9ab597364d31a29db469f5f1f629767d89500514ddd785711e026ae8f345721d21e6708f5c269fb3366ecfb28aeb26ccdee361592a6a654973d5bd299491e35cff605e757ed37e20ed7e591949ca0845731a043b365447e486214d0d24d7043809b139d01c5cb343c1ae8481218f4da5c652cc5e0e70914907a63474d23b3c4288d5c78635c57d793d84b0033b892c544cad7e1e0973209e80694e8f2d336696135bbc5dfcf20d91b5dd59');
INSERT INTO public.details VALUES (12, '\x53b7d923293a8b30b2c570c7044cc81408a2f9e24f3d7c51694a80d654235a39', 'kernels', '\x785ead546d6fdc360cfe2b84f6c537b8ee9234696a60035674fb015bbfc581a1c8f49d7ab224507272b7a2ff7da4ec5cd2ad1b8aa2389c6d4ae4c3b787fca8b2a62d66d5aa3d92479754ad4264d1fa8c146263e6786cf0d574317abed264767c99a6fefa8a45bcb7037a837ce475b6f7c867f748833582387b426d76facec9b9d173c2a4da1b35e463c49ef0039a8c83baadd58429e9adc0bcdf21440ac36c908070149b16240830dafb90010f3110bf4a4835683f00699b7080b7f33822fd4614a885e2046c02b149731423d61903c1e0a236fb15a881f73bd67a08b467477f22c3658e21a34facaa13cc5c89ebc54fc25c2ed1e1849ebfc5851eb95090f5defa2dd8dc485924044986b4c13bf1554d2165cec78899d1ce81d3296fdace03fc6e1d42a724c797bd09842fe5d1c4e3a1533538eb115e5dbca9c1fa5287a6e834e5d1fb4113e9637fa7134bfd9259df7f1976b9fd0cf8ecf5c53f8157ad3e877745ffabb1debcfe0f28e6d763644beb4d18b0b719a764ffc2ce7f53dfb8cc13d384a9f5c4d578e4d3749cee82e3536e89f0cea3a67eb289a9e767e7b83b079b72ea83672e32f75c304c5d91966b3b3235bd9e9899ff3ae94f2466c30163966118d94cf8bd43b317a39f38329b269df9849db23858ed98ebaafdf849dceb29ba32090c92f63646b112e18182dff6a4fdf6749d319e0237dc64f6c713c7ef5a8d4c2321d7639842614d61f68ca6be0f91091f6751f2a43009e50bcfa73284bffa63e7d76fe1e649985c5f5a9d3a2fbf014798a30b7aa8a4f73c688e7b70c393755bc3c05bc4600b29d3065efc22a0652e80e725cfb4b2bef07cb1ae97392883b979724058765664abaa68b702c5f812c8ffc017dde6dee243c54cd53953750a7fb55e5f9b67de4a17aa43f1f1e5b00f37edf9e5d56d4398763a62c54be4e27c452879c0cf9cbba0aca5b9f9b1b4be62ab4d0d27e1b2861767f2df70b1644f0cba5312ca81019e27bd16a75323573a5ff7cb8a64dda54687670ba2da00fc007fc8de4ccff766d379f5e96f5aa41c05');
INSERT INTO public.details VALUES (13, '\x8b7367177d9a80ff32d4126a806574b62c9e9cdb10054c599bfc4353f9f664f7', 'kernels', '\x785ebd576d6fdb3610fe2b84f621522628725e5da31e0664e950a0c3faa1db972851198972584ba440528983a2ff7dcf89b26c2729d60cc1fc2114dfeeeeb93bde3df91a386e16c205b360298c12b50de240b79816dcbaa49a9c26e2b839aa1496b9296eb1619b7c7a8aa9b893a55085c052a5cd3d37a528b17c274c290b12d829237871cb6f6a81f5827756d860761994eea115b9115f44e170e52a0e1a612d5ff4923a5538a915fb4cfa3f33c3a51525fb9bd79db830469b19a3dbac6aa7e258dd31a51db35ddb6a03514c2ae66ea56564a97410df1991b04fb762eb0c6eb2de023a2658b8d78bba999cecc5acff3ed98b12f6de31925314a225c1308860bf89697893f6c3241dc6c3342177907540f0c9f042dcf062c9c2465bc78c288472ace075cd6a608a669962ec9dac05cbe0699bb40f5910b35a2ac10ea7316120e87488f55fb90fcce5c2c8325c25aa6b441d46d155b88a99ee5ccc366b5b929d914eab03d329271b71f045ba6d454767b01d9aded6bcb929f92f5e9b1170988295b4c6f691183666fbfb4bc4766167cc8aba4a2030244be6f42766d86aba76fe8ed756e0ecee95c88bfd97dff58b7f5b3011b08603ebeae05e1b38ea0081afcb8342372d3c6c76bc3b494f7ad0f7dc15b7a2dcc14cb0c87a385739a01e70f98169c3d6d94e697131647e72fee71f1fdf7fb8f88dbca45bca5bbb8bf9c5d0be7be187437b76e8430b441ea14f1f36f7f1cb4b9d0fde0997e201992c178ad3438959099005c602389c58b5068e1860c58c3b4773ef91c7917d3d9cd7d73f8c747a8cf708a45b909e43bc466b4d11335fede67e18d1cd0794499e53edcaf3d7c3f714cd3a37c724dd7998e9b12f013e813d9e46971dca0522688aa4e14b914b133e8240512bc542a8bc520893bf9237bcedc38968bad7c344d17e21aea94fcac1f89da74725cee9dc3980ea53b452c84a7c8c96cf07044fe2b5031aa7360ed8a93caf999da3ac4cf9129bace399f41dc026e77de8385583a16371c726b31475bf14d576491f2bb84257ab13a9dce931b5073877d3f0c22cf81f3a5e1644e8613e6bd0c47c5fc28a7d686e743dd001cc95e0266fa44523575d5da3edada47536d78a3a7bdf23e91635493fa24b0e1f8729b5fa5a17bd6bd6f7650526a07803223048dcace42367c0c5129d18f4c36b45fd2e96742585d1d2a205600536615a4a5ea3f307b3afdfc83adeb4754f3b20c22e65dbd22d9adc1bad16b9e16a316e3bd18eb8d079e108afad42efa68ebe9e53abe146776ab4d988d6c077852006f0531fe32dee44f481b3df3ffec57445cce1ec848523658a666c8b28a108efb0a34cc986c80d731a9c6633eb53efd134a901a6038f62dc229f32ec53c2f5bc4179da31f6f8709dbca5bc0bf1de26e9e17114a34464ead7610b94c10bb841cc961b09128508d90ac00bc39b1cc2d328713a1c3398edf7e2d8cf748cf71e0ef1fc7b153b4648d404f69641e7335ab7a8cff7de09e1818c86db256c5a9be95540b585cf44088a044b700c2bb5e6a0507e4ab77abb7120e99d9e885a50fbcfdd4334ecaf7d48c60c56ac1df9626a96a915798ee29838a1ac36e165ba3a3a4fd3ab21ea73bfd9a1104c4ed7ed789e054557723cd0042d99ab320c27e0895184c2036eb7e87467c328b993e23ef4f72bc08400f89ab03f55f9ac42304fdffeffa3be69eeff4f80d60538f9bc7f0383cbe6b0635cc777a65a038c210e6edb4db8a780d576c053a182c24b6174995e25e0f20d286fa6826fff0056f947c1');
INSERT INTO public.details VALUES (14, '\xbcfc277a1ab2c8bd364b621732b54d39a57dbff654627c73ad8cb1f3dee997f5', 'kernels', '\x785ead534d6fdb300cfd2b8276a80d7846da0c436020c715d865a7dde2d45564da1122530225e70345fffba8b84d5df4badc48faf13df1bdbcc8a8a887282b790042b04116d2792e1599b82f11fa127e0ccb0eb9af48ef79128666f5934b389a165003b750457304ee1d815aa3d3ba110994deab9d4d7dadc60041561b892e3666f01606c008addc16728010549ff67423ea681c8ae72b7dc3f4cf829409d08a3f2efefec0fd227254895af2278df6632d056f16b3cda27324ee1ead5371d54c6fb84baa1390a9fe92d2b053fa20b2c1852808340b125a592bac0a31af6a14e2d1586012e743e92fb52c843508e27ef9500883e226327d2a78451c09c5f7f354befd9e9e6afc4fda07d78e7cceea4d0fbf265c869db3ef76a57b711341513398c0f7c6d15a7ef3d984181a876c00dfdb3acd7ea56a1a9bae214035b01b5f3acdcd3906b6e023276042e93de843822cd841130615b9c3945cb64659482978794de42ad996cce715e160bc4fa8549cc861df90c2fe368ee06fb2b50afcd889ad635f925beff5c9d141911bf1a699c013df474372f7dbe4cd2cbf959825b2486199c7b0464e8ea328a2e390d758630bdd87bfd9798ac3278f6b3c8bf50428236070946d16e7e56a5b88365e3caca7d16830aeb8c57f170deb5a5ec39a9770f60adb2cbb7f5815795e6a87d1f4a31b4396974703a76c4277f3fce635f61cf2f52761357a628a8c2773e09596f7fa91177656459698e59bc5b63411862ce75df2f51f4fab5fb6');
INSERT INTO public.details VALUES (15, '\xc123db69b26c0453bcbf889ea4735efb80aee67f22b0f16a87c1d399532a3a98', 'kernels', '\x785ead53c16edb300cfd15413bd4063c234db1213090d3b002bbecb45b9cba8a4c3b42644aa0e4c441d17f1f55b7498a5de71b293dbe27bee7171915f51065250f400836c8423acfa52213f725425fc2b761c95d457acffd3034abef5cc2d1b4801ab8852a9a2370ef08d41a9d868d48a0f45eed6cea6b350608b2da4874b13183b730004668e5b6900384a0fa34a71b5147e3503cbf91374cfe2c489900adf8ede2af2bee2791a34ad492af34da8fb5143c59dc4c169d2371f7689d8aab26bde02e694e3026fa434ac34ee983c80617a220d02c476865adb02ac4bcaa5188476381299c0fa53fd7b210d62088fb8765210c8a8bc47455f08838128aafd35cbe7f4f4f35fe17e5836b475e65f5ae86df12cec3ced90fa3d2aeb889a0a8194ce05de3682dbf78322186c6212f9f776d9d66af52351f9bae214035b013ff749a8b6b0c6cc147767f46e93de843822cd83d130615b9c3945cb64659480978794de42a59968ce711e160bc4fa8549cc861df90c2fe721cc15f646b15f8b1335bc7ae24af3eea93a3832237e245338127de8f86e4ed97d9994b722b7193c522c5e436803572661c45111dc7bbc61a5be8aede66d31c854ffed63889f50c28236070946d16d3c38f6d21da78f6b09e8f468371c52dfe5134ac6bf916d3bc84c92b6cb3ec7eb92af2bcd40ea3e94737862c2f8f064ed98ceeaec9cd6bec39dceb4fb26af4c404199fdcc2de4879aa1f795c6755648159be596c4b1361c8729e255fff0234805b9d');
INSERT INTO public.details VALUES (16, '\x2c9a0b2e52b632b726b4ca0d473cfaacd0d890545e7eeb7ecf951456057f26e3', 'open', '\x785e6550ed6ac3300c7c17ff2e65aca38cbcca1846b5e5d4c45f484eda51faee93481306fb65df9d4fbed3c374a011bb194c6d58cc410eb93be07e0ca7f7237ee453501ac85d45e06c3fcf0271891e8b43a10af4b8a0700b928f4e47356016c2c1ccc866f8fa3e988ccc30ea7b7513553243995312a5fa3989b022fec9979a365410c8e628d35e32de2377b6b5ac535375f2bba2d51d83252c90d1ff67ecdf381e5bd73e416c9af48a6e52d39be4899ca10b239f0af411126aabc75382df21b7b475e229b6a62e8d72a35a464b50c65deed8f6e0b2d1bd6380942ee0a62de3add20454e7b2a7266c246b71f8dad2f317d0189008');
INSERT INTO public.details VALUES (17, '\x9520c8fec03ca17947544651b075d4b4e9522c1aa5596dcc494a7e37d2243ae7', 'mine', '\x785e6590e16ac3300c84dfc5bf4b19ebca20af3286516d3935b16523394d47e9bb4f264d18ec9fef8e933fe9611af088cd0c2647427330a5eadb81b46338bd1ff1239f02a90decae1a48b69f6795788b1ec9a15aa1f002ecd1ab7d43f6d1f5691544d470300b8a19bebe0f26a3088cbdd20730173603cd296952fc9c345895fce44b499b2204b639eab4578cf7284d6ca1756a2a0e5aec6a6dc7601909b2f2fc73ec5f1c8fb5f59582d63ae915ddd44b6fca13254353473f55e92324ec5b3d9e0a7e875cd3b6934cb1d6deea280b171a2d038d7bdcb0eee07ad47dc700295dc04d1be35278022e33edd48c95f52c0e5f577afe02b0899134');
INSERT INTO public.details VALUES (18, '\x9778e9f69076e5d5295901da9068ba9c3272cb60522991b5214cc41baa275d63', 'mine', '\x785e6550ed6ac3300c7c17ff2e65aca38cbcca1846b5e5d4c45f484eda51faee93481306fbe7bbf349777a980e34623783c9b1a03998dae4ed80fb319cde8ff8914fa1080de4ae2270b69f6781b8448fc5a150057a5cd4b920f9e874540366211ccc8c6c86afef83c9c80ca3fe573751253394392551aa9f93082be29f7ca9694305816c8e32ed25e33d72675bcb3a355527db15adee182c61818cfe3f63ffc6f1d8baf60962d3a45774939ade244fe40c5d18592ad04748a8ad1e4f097e87dcd2d689a7d89aba34ca8d6a192d411977b963db83cb45f78e0152ba809bb68cb74a13509dcb9e9ab0919cc5e1eb4acf5fc1a38fff');
INSERT INTO public.details VALUES (19, '\xce8a800aa412119ce1472c869ee90cba1de223969da2b3892cdd4787f3de9aa6', 'mine', '\x785e6550cb6ec3300cfb95c2e7a21dd60e03f22bdb60a8b69c1af10b92d36c28faef95932587ed6652a648eaae2a508f55752afa846aaf7291b701ae07777a3de0399e5c121ac85c65c051bfbf09c49bb7980c0ae5324d4016add03724eb4ddb36514ebd3006464656dd87a23c26eb85fcdaab88ccd037f5f1b89bbfeefe587e365324caa4ba3486209a6cc7209205f14fbce4b0a284403a7a16a3658cdf9e2beb9cc459fc4236507d43cbd83b4d98204ae87f8cde228bd062a9adb713596b73453334d18be4f11ca10a23a602ad8780adfafdd1ec219630f796253cf8529aaa81b9ad2648fd36ae58b6e07286ada383102e608635e3946980f98c2b435848ce62f0f74a8f27484a9dc8');
INSERT INTO public.details VALUES (20, '\x87657561d142de292456cfaa9ac7c7eb6a1e846ea09b2c23d0d5beaa5e638b72', 'mine', '\x785e65505d4fc3300cfc2b539ea70d3184d0fe0aa0c84bdc2e6abe64a71d68da7fc76e691fe02d77cef9ee7c370da8c766ce26858c666f4a95b7036e87eef47cc09774eab2d040ee2a034ef6ed55204ec163762854861626554e483e385d75a3927b611c8c8c6cceef86ca987d10f2736f123243afd2e371377fddfdf1fb5047242a64ce798c5134c58f51240be2ef7429714519816c0a2c46cb18bf0237b6258bb3f8c5e224a2a2651c3a4b9821a1ffcfd82db2083dd6a6a53b91699b2bba41454f92277082268c980af401226af5fb43ed21d538f796253c845a55a5606e6b0972bf8d1bd62db89c61ebd8418c1770c39af1566880f98c2b435849cee2f0f74a8f1f2cbb9c93');
INSERT INTO public.hooks VALUES (1, 'http://127.0.0.1:45953', 'whsec_bWFkZS11cCBzZWNyZXQgb2YgYSB3ZWJob29rIGhlcmU=', 'mine', '["run.finished","regression"]', NULL);
INSERT INTO public.jobs VALUES (1, 1, 'sm_86', 'done', 1, 0, 1, 2, NULL, '2027-01-01 12:00:00+00', '{"suite_version":2,"seed":8,"gpu":"GPU of old","gpu_arch":null,"gpu_uuid":"old","driver":null,"compiler":null,"packages":{}}', '{"pass":1}', '[]', 1, '{"target":"kernels","version":"0.9","stacks":[]}', 0, '0eb26a34c0cea318f6ba6b215c84de3a', NULL, NULL, '\x15a6a18801000000', '\x785eab562acd2b492d2e494d51b28a8ed501f28a5213933360dcbc7ca024442631bd2835b538be3cb32443c92aaf342747472933afb824312707a4b8a4a834b51600196e1b58');
INSERT INTO public.jobs VALUES (10, 9, 'sm_75', 'done', 1, 0, 2, 1, NULL, '2027-01-01 12:00:00+00', '{"suite_version":2,"seed":8,"gpu":null,"gpu_arch":null,"gpu_uuid":"first","driver":null,"compiler":"nvcc 13","packages":{}}', '{"pass":1}', '[]', 5, '{"target":"mine","version":null,"stacks":["cuda"]}', 0, '53f99d61d7031706db123f369de878b7', NULL, NULL, '\x15a6a18811000000', '\x785eab562acd2b492d2e494d51b28a8ed501f28a5213933360dcbc7ca024442631bd2835b538be3cb32443c92aaf342747472933afb824312707a4b8a4a834b51600196e1b58');
INSERT INTO public.jobs VALUES (2, 2, 'sm_75', 'done', 1, 0, 2, 1, NULL, '2027-01-01 12:00:00+00', '{"suite_version":2,"seed":8,"gpu":"GPU of first","gpu_arch":null,"gpu_uuid":"first","driver":null,"compiler":null,"packages":{}}', '{"pass":2}', '[]', 2, '{"target":"kernels","version":"1.0+aa","stacks":[]}', 0, '53f99d61d7031706db123f369de878b7', NULL, NULL, '\x15a6a1880200000044dd7b5303000000', '\x785eab562acd2b492d2e494d51b28a8ed501f28a5213933360dcbc7ca024442631bd2835b538be3cb32443c92aaf342747472933afb824312707a4b8a4a834b51600196e1b58');
INSERT INTO public.jobs VALUES (3, 2, 'sm_86', 'done', 1, 0, 2, 2, NULL, '2027-01-01 12:00:00+00', '{"suite_version":2,"seed":8,"gpu":"GPU of first","gpu_arch":null,"gpu_uuid":"first","driver":null,"compiler":null,"packages":{}}', '{"pass":2}', '[]', 2, '{"target":"kernels","version":"1.0+aa","stacks":[]}', 0, '53f99d61d7031706db123f369de878b7', NULL, NULL, '\x15a6a1880100000044dd7b5304000000', '\x785eab562acd2b492d2e494d51b28a8ed501f28a5213933360dcbc7ca024442631bd2835b538be3cb32443c92aaf342747472933afb824312707a4b8a4a834b51600196e1b58');
INSERT INTO public.jobs VALUES (4, 3, 'sm_86', 'done', 1, 0, 2, 2, NULL, '2027-01-01 12:00:00+00', '{"suite_version":2,"seed":8,"gpu":"GPU of first","gpu_arch":null,"gpu_uuid":"first","driver":null,"compiler":null,"packages":{}}', '{"wrong":1}', '[]', 2, '{"target":"kernels","version":"1.0+aa","stacks":[]}', 0, '53f99d61d7031706db123f369de878b7', NULL, NULL, '\x15a6a18805000000', '\x785eab562acd2b492d2e494d51b28a8ed501f28a5213933360dcbc7ca024442631bd2835b538be3cb32443c92aaf342747472933afb824312707a4b8a4a834b51600196e1b58');
INSERT INTO public.jobs VALUES (5, 4, 'sm_86', 'done', 1, 0, 3, 2, NULL, '2027-01-01 12:00:00+00', '{"suite_version":2,"seed":8,"gpu":"GPU of second","gpu_arch":null,"gpu_uuid":"second","driver":null,"compiler":null,"packages":{}}', '{"wrong":1}', '[]', 2, '{"target":"kernels","version":"1.0+aa","stacks":[]}', 0, '53f99d61d7031706db123f369de878b7', NULL, NULL, '\x44dd7b5306000000', '\x785eab562acd2b492d2e494d51b28a8ed501f28a5213933360dcbc7ca024442631bd2835b538be3cb32443c92aaf342747472933afb824312707a4b8a4a834b51600196e1b58');
INSERT INTO public.jobs VALUES (8, 7, 'sm_86', 'error', 3, 3, 2, 2, NULL, '2027-01-01 12:00:00+00', NULL, '{}', '["Try 1 of 3 failed on first: the disk is full","Try 2 of 3 failed on first: the disk is full","Try 3 of 3 failed on first: the disk is full"]', 2, '{"target":"kernels","version":"1.0+aa","stacks":[]}', 0, '53f99d61d7031706db123f369de878b7', NULL, NULL, NULL, NULL);
INSERT INTO public.jobs VALUES (6, 5, 'sm_86', 'done', 1, 0, 2, 2, NULL, '2027-01-01 12:00:00+00', '{"suite_version":2,"seed":8,"gpu":"GPU of first","gpu_arch":null,"gpu_uuid":"first","driver":null,"compiler":null,"packages":{}}', '{"pass":4,"wrong":1,"unreachable":4}', '[]', 2, '{"target":"kernels","version":"1.0+aa","stacks":[]}', 0, '53f99d61d7031706db123f369de878b7', NULL, NULL, '\xa1ae65670a0000003a8283fc080000007ee0423307000000e8cf5b8a0900000066aff1280f00000069801d220d000000cc6ad9280b0000007648de850c000000af8b18910e000000', '\x785eab562acd2b492d2e494d51b28a8ed501f28a5213933360dcbc7ca024442631bd2835b538be3cb32443c92aaf342747472933afb824312707a4b8a4a834b51600196e1b58');
INSERT INTO public.jobs VALUES (7, 6, 'sm_86', 'done', 1, 0, 2, 2, NULL, '2027-01-01 12:00:00+00', '{"suite_version":2,"seed":8,"gpu":"GPU of first","gpu_arch":null,"gpu_uuid":"first","driver":null,"compiler":null,"packages":{}}', '{}', '["Untested: copy.rows.e5m2. It has no rows."]', 2, '{"target":"kernels","version":"1.0+aa","stacks":[]}', 0, '53f99d61d7031706db123f369de878b7', NULL, NULL, NULL, '\x785e254d5d0a83300cbe4ac973f161b021de60671822a10bab501369526488775f746fdfffb7436323357ac3f0da016bca30802e53ff80089550855d785ac8a8812554d9b4734b56f5062459bfdda5d17db9c1788cd117bd97f235e994c50ffe103f9548a76d367fe1564a8499d5b094336cb5d1f103aca13115');
INSERT INTO public.jobs VALUES (14, 11, 'sm_75', 'done', 1, 0, 2, 1, NULL, '2027-01-01 12:00:00+00', '{"suite_version":2,"seed":8,"gpu":null,"gpu_arch":null,"gpu_uuid":"first","driver":null,"compiler":"nvcc 13","packages":{}}', '{"wrong":1}', '[]', 6, '{"target":"mine","version":null,"stacks":["cuda"]}', 1, '53f99d61d7031706db123f369de878b7', NULL, NULL, '\x15a6a18813000000', '\x785eab562acd2b492d2e494d51b28a8ed501f28a5213933360dcbc7ca024442631bd2835b538be3cb32443c92aaf342747472933afb824312707a4b8a4a834b51600196e1b58');
INSERT INTO public.jobs VALUES (9, 8, 'sm_86', 'done', 1, 0, 2, 2, NULL, '2027-01-01 12:00:00+00', '{"suite_version":2,"seed":8,"gpu":"GPU of first","gpu_arch":null,"gpu_uuid":"first","driver":null,"compiler":null,"packages":{}}', '{"pass":1}', '[]', 4, '{"target":"open","version":null,"stacks":["cuda"]}', 0, '53f99d61d7031706db123f369de878b7', NULL, NULL, '\x15a6a18810000000', '\x785eab562acd2b492d2e494d51b28a8ed501f28a5213933360dcbc7ca024442631bd2835b538be3cb32443c92aaf342747472933afb824312707a4b8a4a834b51600196e1b58');
INSERT INTO public.jobs VALUES (11, 9, 'sm_86', 'done', 1, 0, 2, 2, NULL, '2027-01-01 12:00:00+00', '{"suite_version":2,"seed":8,"gpu":null,"gpu_arch":null,"gpu_uuid":"first","driver":null,"compiler":"nvcc 13","packages":{}}', '{"pass":1}', '[]', 5, '{"target":"mine","version":null,"stacks":["cuda"]}', 0, '53f99d61d7031706db123f369de878b7', NULL, NULL, '\x15a6a18812000000', '\x785eab562acd2b492d2e494d51b28a8ed501f28a5213933360dcbc7ca024442631bd2835b538be3cb32443c92aaf342747472933afb824312707a4b8a4a834b51600196e1b58');
INSERT INTO public.jobs VALUES (12, 10, 'sm_75', 'done', 0, 0, NULL, 1, NULL, '2027-01-01 12:00:00+00', NULL, '{"pass":1}', '[]', 5, '{"target":"mine","version":null,"stacks":["cuda"]}', 1, NULL, 10, NULL, NULL, NULL);
INSERT INTO public.jobs VALUES (13, 10, 'sm_86', 'done', 0, 0, NULL, 2, NULL, '2027-01-01 12:00:00+00', NULL, '{"pass":1}', '[]', 5, '{"target":"mine","version":null,"stacks":["cuda"]}', 2, NULL, 11, NULL, NULL, NULL);
INSERT INTO public.jobs VALUES (15, 11, 'sm_86', 'done', 1, 0, 2, 2, NULL, '2027-01-01 12:00:00+00', '{"suite_version":2,"seed":8,"gpu":null,"gpu_arch":null,"gpu_uuid":"first","driver":null,"compiler":"nvcc 13","packages":{}}', '{"wrong":1}', '[]', 6, '{"target":"mine","version":null,"stacks":["cuda"]}', 2, '53f99d61d7031706db123f369de878b7', NULL, NULL, '\x15a6a18814000000', '\x785eab562acd2b492d2e494d51b28a8ed501f28a5213933360dcbc7ca024442631bd2835b538be3cb32443c92aaf342747472933afb824312707a4b8a4a834b51600196e1b58');
INSERT INTO public.jobs VALUES (16, 12, 'sm_75', 'queued', 0, 0, NULL, NULL, NULL, NULL, NULL, '{}', '[]', 2, '{"target":"kernels","version":"1.0+aa","stacks":[]}', 1, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.kinds VALUES ('0eb26a34c0cea318f6ba6b215c84de3a', '{"targets":{"kernels":{"name":"kernels","version":"0.9","archs":["sm_75","sm_86"],"evidence":{"sm_75":"forwarded","sm_86":"native"}}},"stacks":{"cuda":{"sm_75":"forwarded","sm_86":"native"}},"gpu_archs":[],"toolchain":"nvcc 13","projects":null}');
INSERT INTO public.kinds VALUES ('53f99d61d7031706db123f369de878b7', '{"targets":{"kernels":{"name":"kernels","version":"1.0+aa","archs":["sm_75","sm_86"],"evidence":{"sm_75":"forwarded","sm_86":"native"}}},"stacks":{"cuda":{"sm_75":"forwarded","sm_86":"native"}},"gpu_archs":[],"toolchain":"nvcc 13","projects":null}');
INSERT INTO public.replicas VALUES ('killed replica', '2027-01-01 12:00:00+00');
INSERT INTO public.repositories VALUES ('mine', '0aa7c33f1bbc4a23ac58401458266bc9', 'github', 'http://127.0.0.1:42977/team/kernels.git', 'http://127.0.0.1:42977/api/v3', 'team/kernels', 'fp8matrix.toml', 'made-up-secret-of-a-forge', 'forge-token-5f2a9c', NULL);
INSERT INTO public.revisions VALUES (1, 'open', 'f76741140a85', 4, false, 1, '2027-01-01 12:00:00+00');
INSERT INTO public.revisions VALUES (2, 'mine', '49e2f63afb0381504098f0cdfbbfda24cb2e77df', 5, false, 1, '2027-01-01 12:00:00+00');
INSERT INTO public.revisions VALUES (3, 'mine', '37892aafc5278fcf331bc434097212857009d3b5', 6, false, NULL, '2027-01-01 12:00:00+00');
INSERT INTO public.runs VALUES (1, 1, '{"target":"kernels","version":"0.9","archs":["sm_86"],"ops":["cast.f32.e4m3fn"],"suites":[],"depth":null,"seed":8,"min_evidence":"compiled","large":true,"timeout_s":20.0,"deadline_s":21600,"reuse":true,"publish":false,"commit":null,"tag":null}', 'submitter', '2027-01-01 12:00:00+00', '2027-01-01 12:00:00+00', '971016f534064520aeaa1a484bfb6382', '2027-01-01 18:00:00+00', NULL, NULL);
INSERT INTO public.runs VALUES (2, 2, '{"target":"kernels","version":"1.0+aa","archs":["sm_75","sm_86"],"ops":["cast.f32.e4m3fn","cast.f32.e5m2"],"suites":[],"depth":null,"seed":8,"min_evidence":"compiled","large":true,"timeout_s":20.0,"deadline_s":21600,"reuse":true,"publish":false,"commit":null,"tag":null}', 'submitter', '2027-01-01 12:00:00+00', '2027-01-01 12:00:00+00', '3dc5c4fcdbe949dd97fb27f7169d206d', '2027-01-01 18:00:00+00', NULL, NULL);
INSERT INTO public.runs VALUES (3, 2, '{"target":"kernels","version":"1.0+aa","archs":["sm_86"],"ops":["cast.f32.e4m3fn"],"suites":[],"depth":null,"seed":8,"min_evidence":"compiled","large":true,"timeout_s":20.0,"deadline_s":21600,"reuse":true,"publish":false,"commit":null,"tag":null}', 'submitter', '2027-01-01 12:00:00+00', '2027-01-01 12:00:00+00', 'be239a20cb864bb39cb3ca1c0228c1a5', '2027-01-01 18:00:00+00', NULL, NULL);
INSERT INTO public.runs VALUES (4, 2, '{"target":"kernels","version":"1.0+aa","archs":["sm_86"],"ops":["cast.f32.e5m2"],"suites":[],"depth":null,"seed":8,"min_evidence":"compiled","large":true,"timeout_s":20.0,"deadline_s":21600,"reuse":true,"publish":false,"commit":null,"tag":null}', 'submitter', '2027-01-01 12:00:00+00', '2027-01-01 12:00:00+00', 'b48796a2ee5f405789cab452a2787a74', '2027-01-01 18:00:00+00', NULL, NULL);
INSERT INTO public.runs VALUES (5, 2, '{"target":"kernels","version":"1.0+aa","archs":["sm_86"],"ops":["cast.e8m0fnu.bool","arith.abs.e4m3fn","interop.jax.e5m2","cast.i32.e5m2","arith.neg.e5m2","cast.f16.e4m3fn","copy.fill_strided.e8m0fnu","interop.cupy.e4m3fn","arith.neg.e4m3fn"],"suites":[],"depth":null,"seed":8,"min_evidence":"compiled","large":true,"timeout_s":20.0,"deadline_s":21600,"reuse":true,"publish":false,"commit":null,"tag":null}', 'submitter', '2027-01-01 12:00:00+00', '2027-01-01 12:00:00+00', 'c131bd699bff4d57b3a9fb2a953d2e02', '2027-01-01 18:00:00+00', NULL, NULL);
INSERT INTO public.runs VALUES (6, 2, '{"target":"kernels","version":"1.0+aa","archs":["sm_86"],"ops":["copy.rows.e5m2"],"suites":[],"depth":null,"seed":8,"min_evidence":"compiled","large":true,"timeout_s":20.0,"deadline_s":21600,"reuse":true,"publish":false,"commit":null,"tag":null}', 'submitter', '2027-01-01 12:00:00+00', '2027-01-01 12:00:00+00', 'aa5253d574f848cebdf5ebcf7a6447e7', '2027-01-01 18:00:00+00', NULL, NULL);
INSERT INTO public.runs VALUES (7, 2, '{"target":"kernels","version":"1.0+aa","archs":["sm_86"],"ops":["cast.f32.e4m3fn"],"suites":[],"depth":null,"seed":3,"min_evidence":"compiled","large":true,"timeout_s":20.0,"deadline_s":21600,"reuse":true,"publish":false,"commit":null,"tag":null}', 'submitter', '2027-01-01 12:00:00+00', '2027-01-01 12:00:00+00', '2ada76b41d1144299f315e451abe2dc6', '2027-01-01 18:00:00+00', NULL, NULL);
INSERT INTO public.runs VALUES (8, 4, '{"target":"open","version":"f76741140a85","archs":["sm_86"],"ops":["cast.f32.e4m3fn"],"suites":[],"depth":null,"seed":8,"min_evidence":"compiled","large":true,"timeout_s":20.0,"deadline_s":21600,"reuse":true,"publish":true,"commit":null,"tag":null}', 'submitter', '2027-01-01 12:00:00+00', '2027-01-01 12:00:00+00', '9b9ce163bbbd4da78bdf9b72cfa7b4fb', '2027-01-01 18:00:00+00', NULL, NULL);
INSERT INTO public.runs VALUES (9, 5, '{"target":"mine","version":"f707a158511c","archs":["sm_75","sm_86"],"ops":[],"suites":[],"depth":null,"seed":8,"min_evidence":"compiled","large":true,"timeout_s":20.0,"deadline_s":21600,"reuse":true,"publish":false,"commit":"49e2f63afb0381504098f0cdfbbfda24cb2e77df","tag":null}', 'forge webhook', '2027-01-01 12:00:00+00', '2027-01-01 12:00:00+00', '5160622661624652b1fb410336ce13bb', '2027-01-01 18:00:00+00', NULL, NULL);
INSERT INTO public.runs VALUES (10, 5, '{"target":"mine","version":"f707a158511c","archs":["sm_75","sm_86"],"ops":[],"suites":[],"depth":null,"seed":8,"min_evidence":"compiled","large":true,"timeout_s":20.0,"deadline_s":21600,"reuse":true,"publish":false,"commit":"49e2f63afb0381504098f0cdfbbfda24cb2e77df","tag":null}', 'forge webhook', '2027-01-01 12:00:00+00', '2027-01-01 12:00:00+00', '43a4a2bf6f774ab6b67a1c6cc4e5b769', '2027-01-01 18:00:00+00', NULL, NULL);
INSERT INTO public.runs VALUES (11, 6, '{"target":"mine","version":"70384421ea72","archs":["sm_75","sm_86"],"ops":[],"suites":[],"depth":null,"seed":8,"min_evidence":"compiled","large":true,"timeout_s":20.0,"deadline_s":21600,"reuse":true,"publish":false,"commit":"37892aafc5278fcf331bc434097212857009d3b5","tag":null}', 'forge webhook', '2027-01-01 12:00:00+00', '2027-01-01 12:00:00+00', 'd923a03c8f0c40c1967d7a77423d6ba0', '2027-01-01 18:00:00+00', NULL, NULL);
INSERT INTO public.runs VALUES (12, 2, '{"target":"kernels","version":"1.0+aa","archs":["sm_75"],"ops":["cast.f32.e4m3fn"],"suites":[],"depth":null,"seed":8,"min_evidence":"forwarded","large":true,"timeout_s":20.0,"deadline_s":21600,"reuse":true,"publish":false,"commit":null,"tag":null}', 'submitter', '2027-01-01 12:00:00+00', NULL, '9ee969237b0440cba90d488279c77c35', '2027-01-01 18:00:00+00', NULL, NULL);
INSERT INTO public.targets VALUES ('kernels', false, true, 2, NULL, true, NULL, NULL);
INSERT INTO public.targets VALUES ('open', true, true, 4, 'f76741140a85', true, 'f76741140a85', '2027-01-01 12:00:00+00');
INSERT INTO public.targets VALUES ('mine', true, false, 5, '49e2f63afb0381504098f0cdfbbfda24cb2e77df', true, '49e2f63afb0381504098f0cdfbbfda24cb2e77df', '2027-01-01 12:00:00+00');
INSERT INTO public.tokens VALUES (1, 'submitter', '\x9e28d0b6f90f91142ae116a39b3dd5ec22087384078e99c13880e3107c71f61b', '["submit"]', '2027-01-01 12:00:00+00', NULL, NULL);
INSERT INTO public.tokens VALUES (3, 'first', '\x4fe8bdc0669dc88ddf6a78ca102cfb5564bd90970c4379e501ceb5fc2e77b97a', '["worker"]', '2027-01-01 12:00:00+00', NULL, NULL);
INSERT INTO public.tokens VALUES (4, 'second', '\x3a89d5da01dbb01d503d196edd4fd58738ed34ab6c6ab63adb42b959a52fa2da', '["worker"]', '2027-01-01 12:00:00+00', NULL, NULL);
INSERT INTO public.tokens VALUES (5, 'admin', '\xa0c0e930fafecc0dc90ce3b17faeca5041adac4c4b982440fcce5ddc3fba93d3', '["admin"]', '2027-01-01 12:00:00+00', NULL, NULL);
INSERT INTO public.tokens VALUES (6, 'limited', '\xcaf1945826cc77df1c210af309c486f6b7fd6128f60c01d328c4fbb425edcadf', '["submit"]', '2027-01-01 12:00:00+00', NULL, '["mine"]');
INSERT INTO public.tokens VALUES (2, 'old', '\x1c70851f06c5dadc9bb9c19102d17a1eeb54c8a45c3e172216cf697ce0a91e1e', '["worker"]', '2027-01-01 12:00:00+00', '2027-01-01 12:00:00+00', NULL);
INSERT INTO public.versions VALUES (1, 'kernels', '0.9', '{"name":"kernels","version":"0.9","archs":["sm_75","sm_86"],"evidence":{"sm_75":"forwarded","sm_86":"native"}}', '2027-01-01 12:00:00+00', NULL, NULL);
INSERT INTO public.versions VALUES (2, 'kernels', '1.0+aa', '{"name":"kernels","version":"1.0+aa","archs":["sm_75","sm_86"],"evidence":{"sm_75":"forwarded","sm_86":"native"}}', '2027-01-01 12:00:00+00', NULL, NULL);
INSERT INTO public.versions VALUES (4, 'open', 'f76741140a85', NULL, '2027-01-01 12:00:00+00', 'f76741140a85a71084696c7ef935f8ccc5fd017fa9e16db949d7dee09c6dd949', '{"name":"mine","manifest":"fp8matrix.toml","archs":["sm_75","sm_86"],"native":false,"stacks":["cuda"],"packages":[]}');
INSERT INTO public.versions VALUES (5, 'mine', 'f707a158511c', NULL, '2027-01-01 12:00:00+00', 'f707a158511cd66661e692efc86e26c187c30e53d8af59b6104faf27ee58f3fb', '{"name":"mine","manifest":"fp8matrix.toml","archs":["sm_75","sm_86"],"native":false,"stacks":["cuda"],"packages":[]}');
INSERT INTO public.versions VALUES (6, 'mine', '70384421ea72', NULL, '2027-01-01 12:00:00+00', '70384421ea721f7925325286e6a4894139a94128576a546c27b2fb3236512843', '{"name":"mine","manifest":"fp8matrix.toml","archs":["sm_75","sm_86"],"native":false,"stacks":["cuda"],"packages":[]}');
INSERT INTO public.work VALUES (16, '8eadf593a1dc401190706f1a7aa84d56', 'finish', 2, 'run 2', 'run 2', 0, false);
INSERT INTO public.workers VALUES (2, 3, 'first', '{"name":"first","gpus":[],"targets":[{"name":"kernels","version":"1.0+aa","archs":["sm_75","sm_86"],"evidence":{"sm_75":"forwarded","sm_86":"native"}}],"stacks":{"cuda":{"sm_75":"forwarded","sm_86":"native"}},"toolchain":"nvcc 13","quarantine":null}', '2027-01-01 12:00:00+00', NULL, '53f99d61d7031706db123f369de878b7');
INSERT INTO public.workers VALUES (1, 2, 'old', '{"name":"old","gpus":[],"targets":[{"name":"kernels","version":"0.9","archs":["sm_75","sm_86"],"evidence":{"sm_75":"forwarded","sm_86":"native"}}],"stacks":{"cuda":{"sm_75":"forwarded","sm_86":"native"}},"toolchain":"nvcc 13","quarantine":null}', '2027-01-01 12:00:00+00', '2027-01-01 12:00:00+00', '0eb26a34c0cea318f6ba6b215c84de3a');
INSERT INTO public.workers VALUES (3, 4, 'second', '{"name":"second","gpus":[],"targets":[{"name":"kernels","version":"1.0+aa","archs":["sm_75","sm_86"],"evidence":{"sm_75":"forwarded","sm_86":"native"}}],"stacks":{"cuda":{"sm_75":"forwarded","sm_86":"native"}},"toolchain":"nvcc 13","quarantine":null}', '2027-01-01 12:00:00+00', NULL, '53f99d61d7031706db123f369de878b7');
SELECT pg_catalog.setval('public.checks_id_seq', 2, true);
SELECT pg_catalog.setval('public.deliveries_id_seq', 12, true);
SELECT pg_catalog.setval('public.details_id_seq', 20, true);
SELECT pg_catalog.setval('public.hooks_id_seq', 1, true);
SELECT pg_catalog.setval('public.jobs_id_seq', 16, true);
SELECT pg_catalog.setval('public.revisions_id_seq', 3, true);
SELECT pg_catalog.setval('public.runs_id_seq', 12, true);
SELECT pg_catalog.setval('public.tokens_id_seq', 6, true);
SELECT pg_catalog.setval('public.versions_id_seq', 7, true);
SELECT pg_catalog.setval('public.work_id_seq', 16, true);
SELECT pg_catalog.setval('public.workers_id_seq', 3, true);
ALTER TABLE ONLY public.alembic_version
    ADD CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num);
ALTER TABLE ONLY public.bundles
    ADD CONSTRAINT pk_bundles PRIMARY KEY (digest);
ALTER TABLE ONLY public.checks
    ADD CONSTRAINT pk_checks PRIMARY KEY (id);
ALTER TABLE ONLY public.columns
    ADD CONSTRAINT pk_columns PRIMARY KEY (version_id, arch);
ALTER TABLE ONLY public.deliveries
    ADD CONSTRAINT pk_deliveries PRIMARY KEY (id);
ALTER TABLE ONLY public.details
    ADD CONSTRAINT pk_details PRIMARY KEY (id);
ALTER TABLE ONLY public.hooks
    ADD CONSTRAINT pk_hooks PRIMARY KEY (id);
ALTER TABLE ONLY public.jobs
    ADD CONSTRAINT pk_jobs PRIMARY KEY (id);
ALTER TABLE ONLY public.kinds
    ADD CONSTRAINT pk_kinds PRIMARY KEY (digest);
ALTER TABLE ONLY public.replicas
    ADD CONSTRAINT pk_replicas PRIMARY KEY (name);
ALTER TABLE ONLY public.repositories
    ADD CONSTRAINT pk_repositories PRIMARY KEY (project);
ALTER TABLE ONLY public.revisions
    ADD CONSTRAINT pk_revisions PRIMARY KEY (id);
ALTER TABLE ONLY public.runs
    ADD CONSTRAINT pk_runs PRIMARY KEY (id);
ALTER TABLE ONLY public.targets
    ADD CONSTRAINT pk_targets PRIMARY KEY (name);
ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT pk_tokens PRIMARY KEY (id);
ALTER TABLE ONLY public.versions
    ADD CONSTRAINT pk_versions PRIMARY KEY (id);
ALTER TABLE ONLY public.work
    ADD CONSTRAINT pk_work PRIMARY KEY (id);
ALTER TABLE ONLY public.workers
    ADD CONSTRAINT pk_workers PRIMARY KEY (id);
ALTER TABLE ONLY public.deliveries
    ADD CONSTRAINT uq_deliveries_target_kind_key UNIQUE (target, kind, key);
ALTER TABLE ONLY public.details
    ADD CONSTRAINT uq_details_digest UNIQUE (digest);
ALTER TABLE ONLY public.jobs
    ADD CONSTRAINT uq_jobs_run_id_arch UNIQUE (run_id, arch);
ALTER TABLE ONLY public.revisions
    ADD CONSTRAINT uq_revisions_target_name UNIQUE (target, name);
ALTER TABLE ONLY public.runs
    ADD CONSTRAINT uq_runs_key UNIQUE (key);
ALTER TABLE ONLY public.runs
    ADD CONSTRAINT uq_runs_uid UNIQUE (uid);
ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT uq_tokens_digest UNIQUE (digest);
ALTER TABLE ONLY public.versions
    ADD CONSTRAINT uq_versions_target_name UNIQUE (target, name);
ALTER TABLE ONLY public.work
    ADD CONSTRAINT uq_work_uid UNIQUE (uid);
CREATE INDEX ix_checks_base_run_id ON public.checks USING btree (base_run_id);
CREATE INDEX ix_checks_project_commit ON public.checks USING btree (project, commit);
CREATE INDEX ix_checks_project_line ON public.checks USING btree (project, line);
CREATE INDEX ix_checks_run_id ON public.checks USING btree (run_id);
CREATE INDEX ix_deliveries_check_id ON public.deliveries USING btree (check_id);
CREATE INDEX ix_deliveries_subject_id ON public.deliveries USING btree (subject, id);
CREATE INDEX ix_details_target ON public.details USING btree (target);
CREATE INDEX ix_jobs_reused_id ON public.jobs USING btree (reused_id);
CREATE INDEX ix_jobs_state_id ON public.jobs USING btree (state, id);
CREATE INDEX ix_jobs_version_id_arch_id ON public.jobs USING btree (version_id, arch, id);
CREATE INDEX ix_revisions_target_position ON public.revisions USING btree (target, "position");
CREATE INDEX ix_revisions_version_id ON public.revisions USING btree (version_id);
CREATE INDEX ix_runs_finished_at ON public.runs USING btree (finished_at);
CREATE INDEX ix_runs_version_id ON public.runs USING btree (version_id);
CREATE INDEX ix_versions_bundle ON public.versions USING btree (bundle);
CREATE INDEX ix_work_is_handed_over ON public.work USING btree (is_handed_over);
CREATE INDEX ix_workers_left_at ON public.workers USING btree (left_at);
ALTER TABLE ONLY public.checks
    ADD CONSTRAINT fk_checks_base_run_id FOREIGN KEY (base_run_id) REFERENCES public.runs(id) ON DELETE SET NULL;
ALTER TABLE ONLY public.checks
    ADD CONSTRAINT fk_checks_project FOREIGN KEY (project) REFERENCES public.repositories(project) ON DELETE CASCADE;
ALTER TABLE ONLY public.checks
    ADD CONSTRAINT fk_checks_run_id FOREIGN KEY (run_id) REFERENCES public.runs(id) ON DELETE SET NULL;
ALTER TABLE ONLY public.columns
    ADD CONSTRAINT fk_columns_version_id FOREIGN KEY (version_id) REFERENCES public.versions(id);
ALTER TABLE ONLY public.deliveries
    ADD CONSTRAINT fk_deliveries_check_id FOREIGN KEY (check_id) REFERENCES public.checks(id) ON DELETE SET NULL;
ALTER TABLE ONLY public.deliveries
    ADD CONSTRAINT fk_deliveries_hook_id FOREIGN KEY (hook_id) REFERENCES public.hooks(id) ON DELETE SET NULL;
ALTER TABLE ONLY public.deliveries
    ADD CONSTRAINT fk_deliveries_target FOREIGN KEY (target) REFERENCES public.targets(name) ON DELETE CASCADE;
ALTER TABLE ONLY public.hooks
    ADD CONSTRAINT fk_hooks_target FOREIGN KEY (target) REFERENCES public.targets(name) ON DELETE CASCADE;
ALTER TABLE ONLY public.jobs
    ADD CONSTRAINT fk_jobs_kind FOREIGN KEY (kind) REFERENCES public.kinds(digest);
ALTER TABLE ONLY public.jobs
    ADD CONSTRAINT fk_jobs_reused_id FOREIGN KEY (reused_id) REFERENCES public.jobs(id);
ALTER TABLE ONLY public.jobs
    ADD CONSTRAINT fk_jobs_run_id FOREIGN KEY (run_id) REFERENCES public.runs(id);
ALTER TABLE ONLY public.jobs
    ADD CONSTRAINT fk_jobs_version_id FOREIGN KEY (version_id) REFERENCES public.versions(id);
ALTER TABLE ONLY public.jobs
    ADD CONSTRAINT fk_jobs_worker_id FOREIGN KEY (worker_id) REFERENCES public.workers(id);
ALTER TABLE ONLY public.repositories
    ADD CONSTRAINT fk_repositories_project FOREIGN KEY (project) REFERENCES public.targets(name) ON DELETE CASCADE;
ALTER TABLE ONLY public.revisions
    ADD CONSTRAINT fk_revisions_version_id FOREIGN KEY (version_id) REFERENCES public.versions(id);
ALTER TABLE ONLY public.runs
    ADD CONSTRAINT fk_runs_version_id FOREIGN KEY (version_id) REFERENCES public.versions(id);
ALTER TABLE ONLY public.targets
    ADD CONSTRAINT fk_targets_version_id FOREIGN KEY (version_id) REFERENCES public.versions(id);
ALTER TABLE ONLY public.versions
    ADD CONSTRAINT fk_versions_bundle FOREIGN KEY (bundle) REFERENCES public.bundles(digest);
ALTER TABLE ONLY public.workers
    ADD CONSTRAINT fk_workers_kind FOREIGN KEY (kind) REFERENCES public.kinds(digest);
ALTER TABLE ONLY public.workers
    ADD CONSTRAINT fk_workers_token_id FOREIGN KEY (token_id) REFERENCES public.tokens(id);
