use colony::{ColonyName, Problem};
use service::ClusterView;

use crate::client::Client;
use crate::output::{Output, fields};

pub async fn run(output: Output) -> Result<(), Problem> {
    output.show(&Client::connect()?.get("cluster").await?, |ClusterView { nodes, unloaded }| {
        if nodes.is_empty() {
            return "This server keeps its own storage, and is in no cluster.".into();
        }
        let listed = |names: &[ColonyName]| Vec::from_iter(names.iter().map(ColonyName::as_str)).join(", ");
        let mut text = String::new();
        for node in nodes {
            text += &format!(
                "{}{}\n",
                node.url,
                if node.fit {
                    ""
                } else {
                    " (out of the others' reach, or its disk has failed: see its log)"
                }
            );
            text += &fields(&[("writes", listed(&node.writes)), ("standby for", listed(&node.standby))]);
        }
        if !unloaded.is_empty() {
            text += &format!("Not loaded: {}\n", listed(unloaded));
        }
        text
    })
}
