//! Calls whose arguments would not meet the parameters that they were written for.

use super::{Fault, Guard, Harm, Site};
use crate::trace::{Declaration, End};
use crate::view::View;

impl Guard<'_> {
    pub(super) fn misfit_calls(&mut self, site: Site<'_>, declaration: &Declaration) {
        for call in site
            .used
            .calls
            .iter()
            .filter(|call| declaration.is_exact && !declaration.signature().admits(call))
        {
            let is_faulty = |view: &mut View<'_>| {
                site.in_version(view, |used| used.calls.contains(call)) == Some(true)
                    && matches!(site.end_in(view), End::Declared(it) if !it.signature().admits(call))
            };
            if !is_faulty(&mut self.trunk) {
                let is_concurrent = !is_faulty(&mut self.head);
                self.report(
                    site,
                    Fault {
                        name: declaration.name(),
                        harm: Harm::Misfit,
                        owner: Some(&declaration.file),
                        is_concurrent,
                    },
                );
            }
        }
    }

    /// Calls that are left as they were can still fit by number, with each argument in the wrong place.
    pub(super) fn shifted_calls(&mut self, site: Site<'_>, declaration: &Declaration, is_written: bool) {
        let (calls, owner) = (&site.used.calls, &declaration.file);
        if calls.is_empty() || !declaration.is_exact || self.trunk.entry(owner) == self.landed.entry(owner) {
            return;
        }
        let End::Declared(old) = site.end_in(&mut self.trunk) else { return };
        let Some((position, is_resized)) = old.signature().shift_in(declaration.signature()) else { return };
        let is_left = !is_written
            || (is_resized && site.in_version(&mut self.trunk, |old| old.calls == *calls) == Some(true));
        if is_left && calls.iter().any(|call| call.positional > position) {
            let harm = Harm::Shifted(usize::from(position) + 1);
            self.report(
                site,
                Fault { name: declaration.name(), harm, owner: Some(owner), is_concurrent: false },
            );
        }
    }
}
