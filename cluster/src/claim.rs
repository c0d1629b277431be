//! Which database an object store belongs to.
//!
//! A copy of a database names the same objects, and would delete those that the original still needs. So the store has a
//! *mark*: the identity of its database, and a count that a running cluster keeps raising, in the database first.
//! A logical copy has another identity, and a physical one soon has too low a count.

use std::time::Duration;

use crate::{Cluster, Error, Result};

/// How old a mark is when it is renewed.
const RENEWAL: Duration = Duration::from_secs(4);
/// How long a process leaves the mark alone, so that of two databases the one that was running raises it first.
const PROBATION: Duration = Duration::from_secs(15);

const IDENTITY: &str = "(SELECT system_identifier FROM pg_control_system()) || '/' ||
    (SELECT oid FROM pg_database WHERE datname = current_database())";

struct Mark {
    database: String,
    count: i64,
}

impl Cluster {
    /// Marks the object store of a new database. That of any other must have a mark.
    pub(crate) fn require_bucket(&self, objects: &str) -> Result<()> {
        if !self.0.database.one("SELECT has_bucket FROM state", &[])?.get::<_, bool>(0) {
            self.put_mark(self.own_mark()?)?;
            return self.0.database.execute("UPDATE state SET has_bucket = true", &[]);
        }
        self.stored_mark()?.map(drop).ok_or_else(|| {
            Error::Setup(format!(
                "{objects} is not the object store of this database, since it has no {}; give every node the same --objects",
                self.mark_name()
            ))
        })
    }

    /// Takes the object store from any other database, if the operator has said to.
    pub(crate) fn claim_if_told(&self) -> Result<()> {
        /// More than the other can raise it meanwhile.
        const LEAD: i64 = 1000;
        let count = self.stored_mark()?.map_or(0, |mark| mark.count) + LEAD;
        let claim = "UPDATE state SET marks = greatest(marks, $1) WHERE claims_bucket RETURNING true";
        if self.0.database.query(claim, &[&count])?.is_empty() {
            return Ok(());
        }
        self.put_mark(self.own_mark()?)?;
        self.0.database.execute("UPDATE state SET claims_bucket = false", &[])
    }

    /// To be passed before anything is deleted.
    pub(crate) fn require_claim(&self) -> Result<()> {
        // In this order, since another node may raise both in between.
        let (stored, own) = (self.stored_mark()?, self.own_mark()?);
        if stored.is_some_and(|stored| stored.database == own.database && stored.count <= own.count) {
            return Ok(());
        }
        Err(Error::Setup(
            "the object store belongs to another copy of this database, or to a later state of it. If this is an old \
             primary, stop it. If it is to replace the other, stop the other's nodes, run \
             `UPDATE firetrident.state SET claims_bucket = true` in this one, and start a node. To try a copy out, \
             use `ft migrate --to embedded`"
                .into(),
        ))
    }

    /// The caller has just passed [`Self::require_claim`].
    pub(crate) fn renew_claim(&self) -> Result<()> {
        let raise = "UPDATE state SET marks = marks + 1, marked = now()
            WHERE marked NOT BETWEEN now() - make_interval(secs => $1) AND now() RETURNING true";
        if self.0.connected_at.elapsed() > PROBATION
            && !self.0.database.query(raise, &[&RENEWAL.as_secs_f64()])?.is_empty()
        {
            self.put_mark(self.own_mark()?)?;
        }
        Ok(())
    }

    fn own_mark(&self) -> Result<Mark> {
        let row = self.0.database.one(&format!("SELECT {IDENTITY}, marks FROM state"), &[])?;
        Ok(Mark { database: row.get(0), count: row.get(1) })
    }

    /// One that cannot be read is of no database.
    fn stored_mark(&self) -> Result<Option<Mark>> {
        Ok(self.0.bucket.get_small(&self.mark_name())?.map(|content| {
            let text = String::from_utf8_lossy(&content);
            let (database, count) = text.split_once(' ').unwrap_or_default();
            Mark { database: database.into(), count: count.parse().unwrap_or(0) }
        }))
    }

    fn put_mark(&self, Mark { database, count }: Mark) -> Result<()> {
        self.0.bucket.put(&self.mark_name(), format!("{database} {count}").into())
    }

    fn mark_name(&self) -> String {
        format!("cluster-{}", self.0.id)
    }
}
