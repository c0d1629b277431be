//! Seeds a colony from a public repository, with no clone on anyone's machine.

use colony::Problem;
use githost::RefName;
use githost::remote::{Reach, Remote};
use githost::wire::offload;
use reqwest::Url;

use crate::engine::{Action, Prepared};
use crate::{Access, Service};

pub struct Source {
    remote: Remote,
    pub trunk: RefName,
}

impl Source {
    pub async fn find(service: &Service, url: Url, reach: Reach) -> Result<Self, Problem> {
        let http = service.0.colonies.commons.clients.of(reach)?;
        let remote =
            Remote { url, reach, http, login: None, ssh: None, runtime: tokio::runtime::Handle::current() };
        offload(move || {
            let trunk = remote.visit_to_fetch(&[]).map_err(cannot_import)?.head.ok_or_else(empty)?;
            Ok(Self { remote, trunk })
        })
        .await
    }

    pub async fn seed(self, access: &Access) -> Result<(), Problem> {
        let (runner, caller) = (access.running().await?, access.caller.clone());
        let (repository, limits, _transfer) =
            (runner.repository.clone(), runner.limits(), runner.start_transfer());
        let push = offload(move || {
            let visit = self.remote.visit_to_fetch(&[]).map_err(cannot_import)?;
            let tip = *visit.refs.get(&self.trunk).ok_or_else(empty)?;
            let objects = githost::Overlay::with(
                &repository,
                visit.fetch(&repository, limits, &[tip], &[]).map_err(cannot_import)?,
            );
            let actions = vec![Ok(Action::seed(&objects, tip)?)];
            Ok::<_, Problem>(Prepared { caller, actions, objects: objects.into_additions(), is_atomic: true })
        });
        let push = push.await?;
        runner
            .submit(move |cycle, _| cycle.push(push).into_iter().try_for_each(|applied| applied.map(drop)))
            .await
    }
}

fn cannot_import(error: githost::Error) -> Problem {
    Problem::from(error).about("cannot import that repository")
}

fn empty() -> Problem {
    Problem::validation("that repository has no default branch with commits")
        .then("leave the address out for an empty colony")
}
