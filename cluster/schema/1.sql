CREATE FUNCTION micros(at timestamptz) RETURNS bigint LANGUAGE sql STABLE RETURN (extract(epoch FROM at) * 1e6)::bigint;

CREATE TABLE state (
    one boolean PRIMARY KEY DEFAULT true CHECK (one),
    -- Also the name of an object, by which a node knows that it has the right bucket.
    id text NOT NULL DEFAULT replace(gen_random_uuid()::text, '-', ''),
    has_bucket boolean NOT NULL DEFAULT false,
    -- How often that object has been renewed, and when last.
    marks bigint NOT NULL DEFAULT 0,
    marked timestamptz NOT NULL DEFAULT now(),
    -- Set by the operator, to take the bucket over from another copy of this database.
    claims_bucket boolean NOT NULL DEFAULT false,
    -- Names one run of one database server, and those that came before it. See enter.
    era bigint NOT NULL DEFAULT micros(pg_postmaster_start_time()),
    earlier_eras bigint[] NOT NULL DEFAULT '{}',
    is_importing boolean NOT NULL DEFAULT false,
    -- Counts the changes to who the nodes are, and to which of them writes which colony.
    placements bigint NOT NULL DEFAULT 0
);
INSERT INTO state DEFAULT VALUES;

CREATE TABLE nodes (
    id bigint PRIMARY KEY,
    url text NOT NULL,
    is_fit boolean NOT NULL,
    lease interval NOT NULL,
    seen timestamptz NOT NULL
);

-- No lease runs out while the database is down.
CREATE VIEW live_nodes AS
    SELECT id, url, is_fit FROM nodes WHERE greatest(seen, pg_postmaster_start_time()) + lease > clock_timestamp();

CREATE TABLE colonies (
    name text PRIMARY KEY,
    is_deleted boolean NOT NULL DEFAULT false,
    -- NULL if nothing needs it loaded. A node that is not live means that it wants a writer.
    writer bigint,
    -- Rises with each writer. Every write states it.
    epoch bigint NOT NULL DEFAULT 0,
    -- state.placements, as of when it was last created, deleted, taken or released.
    placed bigint NOT NULL DEFAULT 0,
    next_frame bigint NOT NULL DEFAULT 0,
    -- Counts the changes to its files.
    filed bigint NOT NULL DEFAULT 0
) WITH (fillfactor = 50);
CREATE INDEX ON colonies (placed);

-- Where each writer began, by which a node knows whether what it has cached is of this history.
CREATE TABLE tenures (
    colony text,
    epoch bigint,
    first_frame bigint NOT NULL,
    PRIMARY KEY (colony, epoch)
);

CREATE TABLE frames (
    colony text,
    sequence bigint,
    content bytea NOT NULL,
    PRIMARY KEY (colony, sequence)
);
-- A frame is read seldom, and soon deleted.
ALTER TABLE frames ALTER content SET STORAGE EXTERNAL;

CREATE TABLE files (
    colony text,
    path text,
    -- NULL once it is removed, until the next writer comes.
    object text,
    bytes bigint NOT NULL,
    crc bigint NOT NULL,
    -- colonies.filed, as of its last change.
    filed bigint NOT NULL,
    PRIMARY KEY (colony, path)
);
CREATE INDEX ON files (colony, filed);

-- Every object is in files or here, from before it is uploaded until after it is deleted.
CREATE TABLE garbage (
    object text PRIMARY KEY,
    due timestamptz NOT NULL,
    is_doomed boolean NOT NULL DEFAULT false
);
CREATE INDEX ON garbage (due);

CREATE TABLE run_logs (colony text, run bigint, content bytea NOT NULL, PRIMARY KEY (colony, run));

CREATE TABLE directory (sequence bigint PRIMARY KEY, entry bytea NOT NULL);

CREATE TABLE secrets (name text PRIMARY KEY, sealed text NOT NULL, version bigint NOT NULL DEFAULT 1);

-- The row of state stays locked until the commit, so these numbers become visible in order.
CREATE FUNCTION note_placement() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    placement bigint;
BEGIN
    UPDATE state SET placements = placements + 1 RETURNING placements INTO placement;
    IF TG_TABLE_NAME = 'colonies' THEN
        NEW.placed := placement;
    END IF;
    RETURN NEW;
END $$;
CREATE TRIGGER placed BEFORE UPDATE OF is_deleted, writer ON colonies FOR EACH ROW EXECUTE FUNCTION note_placement();
CREATE TRIGGER came_or_went AFTER INSERT OR DELETE ON nodes FOR EACH ROW EXECUTE FUNCTION note_placement();
CREATE TRIGGER fitness AFTER UPDATE ON nodes FOR EACH ROW WHEN (OLD.is_fit <> NEW.is_fit) EXECUTE FUNCTION note_placement();

-- Each change is one call, so that a node which freezes holds no lock.

-- Returns the new epoch, or NULL if another live node is the writer. Epochs follow the clock, so that a database
-- which is restored from a backup does not give one out again.
CREATE FUNCTION take_lease(of_colony text, node bigint) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    taken colonies;
BEGIN
    UPDATE colonies SET writer = node, epoch = greatest(epoch + 1, micros(clock_timestamp()))
        WHERE name = of_colony AND NOT is_deleted
            AND (writer = node OR NOT EXISTS (SELECT FROM live_nodes WHERE id = writer))
        RETURNING * INTO taken;
    IF FOUND THEN
        INSERT INTO tenures VALUES (of_colony, taken.epoch, taken.next_frame);
        DELETE FROM files WHERE colony = of_colony AND object IS NULL;
    END IF;
    RETURN taken.epoch;
END $$;

-- The first thing on every connection, from a process that last saw the era `known`. Returns the present one.
-- After a failover the last commits may be gone, so every writer gets a new epoch, which has it open its colony again.
CREATE FUNCTION enter(known bigint) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    present bigint := micros(pg_postmaster_start_time());
BEGIN
    IF EXISTS (SELECT FROM state WHERE known <> ALL (earlier_eras || era)) THEN
        RAISE 'this server does not go on from the one that was last used: stop it if it is an old primary, or else restart the node';
    END IF;
    UPDATE state SET earlier_eras = earlier_eras || era, era = present WHERE era <> present;
    IF FOUND THEN
        WITH moved AS (
            UPDATE colonies SET epoch = greatest(epoch + 1, micros(clock_timestamp())) WHERE writer IS NOT NULL
                RETURNING name, epoch, next_frame
        ) INSERT INTO tenures SELECT * FROM moved;
    END IF;
    RETURN present;
END $$;

CREATE FUNCTION create_colony(of_colony text, node bigint) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO colonies (name, is_deleted) VALUES (of_colony, true) ON CONFLICT DO NOTHING;
    UPDATE colonies SET is_deleted = false, writer = node, next_frame = 0 WHERE name = of_colony AND is_deleted;
    RETURN FOUND;
END $$;

CREATE FUNCTION delete_colony(of_colony text, delay double precision) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    UPDATE colonies SET is_deleted = true, writer = NULL, epoch = epoch + 1 WHERE name = of_colony;
    DELETE FROM frames WHERE colony = of_colony;
    DELETE FROM tenures WHERE colony = of_colony;
    DELETE FROM run_logs WHERE colony = of_colony;
    WITH gone AS (DELETE FROM files WHERE colony = of_colony RETURNING object)
        INSERT INTO garbage SELECT object, now() + make_interval(secs => delay) FROM gone WHERE object IS NOT NULL;
END $$;

-- Gives a path to an uploaded object, or with NULL removes the path. Returns false to a writer that is no longer one.
CREATE FUNCTION set_file(
    of_colony text, at_epoch bigint, at_path text, uploaded text, new_bytes bigint, new_crc bigint, delay double precision
) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    change bigint;
BEGIN
    UPDATE colonies SET filed = filed + 1 WHERE name = of_colony AND epoch = at_epoch RETURNING filed INTO change;
    IF NOT FOUND THEN
        RETURN false;
    END IF;
    DELETE FROM garbage WHERE object = uploaded AND NOT is_doomed;
    IF uploaded IS NOT NULL AND NOT FOUND THEN
        RAISE 'the upload % was left for so long that it has been collected', uploaded;
    END IF;
    INSERT INTO garbage SELECT object, now() + make_interval(secs => delay) FROM files
        WHERE colony = of_colony AND path = at_path AND object IS NOT NULL;
    INSERT INTO files VALUES (of_colony, at_path, uploaded, new_bytes, new_crc, change)
        ON CONFLICT (colony, path) DO UPDATE SET object = uploaded, bytes = new_bytes, crc = new_crc, filed = change;
    RETURN true;
END $$;
