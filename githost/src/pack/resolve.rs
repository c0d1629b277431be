//! Turns the entries of a received pack into objects.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use config::{Limits, limits};

use super::scan::{check_object_size, malformed};
use super::{Form, Scanned, delta};
use crate::{Error, IdMap, Object, ObjectId, Objects, Result};

/// Calls `visit` once for each entry, with its position, id and object, until it breaks.
///
/// Returns the bases that the pack leaves out, which were read from `stored`.
pub fn resolve(
    pack: &[u8],
    entries: &[Scanned],
    stored: &dyn Objects,
    limits: Limits,
    visit: impl FnMut(usize, ObjectId, &Object) -> ControlFlow<()>,
) -> Result<ControlFlow<(), Vec<ObjectId>>> {
    let mut resolver =
        Resolver { pack, entries, limits, visit, on_offset: BTreeMap::new(), on_id: IdMap::default() };
    for (position, entry) in entries.iter().enumerate() {
        match entry.header.form {
            Form::Whole(_) => {}
            Form::DeltaOnOffset(base) => resolver.on_offset.entry(base).or_default().push(position),
            Form::DeltaOnId(base) => resolver.on_id.entry(base).or_default().push(position),
        }
    }

    for (position, entry) in entries.iter().enumerate() {
        if matches!(entry.header.form, Form::Whole(_)) && resolver.descend(vec![position], None)?.is_break() {
            return Ok(ControlFlow::Break(()));
        }
    }
    // In the pack's order, a base that it yields is built before the store is asked for it.
    resolver.on_id.sort_unstable_by(|_, left, _, right| left.first().cmp(&right.first()));
    let mut borrowed = Vec::new();
    for id in resolver.on_id.keys().copied().collect::<Vec<_>>() {
        if resolver.on_id.contains_key(&id)
            && let Some(base) = stored.find(id)?
        {
            borrowed.push(id);
            let deltas = resolver.on_id.swap_remove(&id).unwrap_or_default();
            if resolver.descend(deltas, Some(base))?.is_break() {
                return Ok(ControlFlow::Break(()));
            }
        }
    }

    if let Some(base) = resolver.on_id.keys().next() {
        return Err(Error::invalid(format!(
            "the pack holds a delta on {base}, which the server does not have; push with --no-thin"
        )));
    }
    if !resolver.on_offset.is_empty() {
        return Err(malformed("a delta's base is not an object"));
    }
    Ok(ControlFlow::Continue(borrowed))
}

struct Resolver<'a, V> {
    pack: &'a [u8],
    entries: &'a [Scanned],
    limits: Limits,
    visit: V,
    /// The deltas that still wait for their base.
    on_offset: BTreeMap<u64, Vec<usize>>,
    on_id: IdMap<Vec<usize>>,
}

impl<V: FnMut(usize, ObjectId, &Object) -> ControlFlow<()>> Resolver<'_, V> {
    /// Builds the entries at `positions` on `base`, and then, depth first, all that builds on them.
    fn descend(&mut self, positions: Vec<usize>, base: Option<Object>) -> Result<ControlFlow<()>> {
        let mut pending: Vec<_> = positions.into_iter().map(|position| (position, base.clone(), 0)).collect();
        while let Some((position, base, depth)) = pending.pop() {
            if depth > limits::RECEIVED_DELTA_DEPTH {
                return Err(malformed(&format!("deltas are over {} deep", limits::RECEIVED_DELTA_DEPTH)));
            }
            let entry = &self.entries[position];
            let object = self.build(entry, base)?;
            let id = ObjectId::of(object.kind, &object.data)?;
            if (self.visit)(position, id, &object).is_break() {
                return Ok(ControlFlow::Break(()));
            }
            let deltas = [self.on_offset.remove(&entry.offset), self.on_id.swap_remove(&id)];
            pending.extend(
                deltas.into_iter().flatten().flatten().map(|at| (at, Some(object.clone()), depth + 1)),
            );
        }
        Ok(ControlFlow::Continue(()))
    }

    fn build(&self, entry: &Scanned, base: Option<Object>) -> Result<Object> {
        let data =
            entry.header.inflate(self.pack).ok_or_else(|| malformed("an object cannot be inflated"))?;
        let built = match (entry.header.form, base) {
            (Form::Whole(kind), _) => Some((kind, data)),
            (_, Some(base)) => {
                check_object_size(delta::result_size(&data).unwrap_or(0) as u64, self.limits)?;
                delta::apply(&base.data, &data).map(|data| (base.kind, data))
            }
            (_, None) => None,
        };
        let (kind, data) = built.ok_or_else(|| malformed("a delta does not fit its base"))?;
        Ok(Object { kind, data: data.into() })
    }
}
