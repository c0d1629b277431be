use serde_json::json;

use crate::support::assert_says;
use crate::support::projects::PROJECTS;
use crate::support::server::Server;

#[test]
fn impact_rules_and_recipes_work_from_the_command_line_and_outlast_a_kill_and_a_lost_index() {
    let (project, test) =
        (PROJECTS[0], ("src/app.test.ts", "import { two } from './app'\nimport './gone'\n"));
    let mut server = Server::with_files(&[project.files(), vec![test]].concat());
    let (late, agent) = (server.agent("bo"), server.mcp("al"));
    assert_eq!(
        server.ft("rule add demo --from src --forbid-import src/math.ts --except src/use.ts").ok().trim(),
        "r1"
    );
    assert_says(&server.ft("rule add demo --from src --forbid-pattern (").refused(), &["unclosed group"]);
    assert_says(&server.ft_as(&server.token("al", "agent"), "rule retract demo r1").refused(), &["owner"]);
    assert_eq!(agent.take()["intent"]["footprint"], json!(["src/app.ts"]));

    assert_says(
        &server.ft("recipe demo rename add plus --scope src/math.ts").refused(),
        &["nothing was changed", "src/app.ts:1"],
    );
    assert_says(
        &server.ft("recipe demo rename sub minus --scope src --dry-run").ok(),
        &["+export function minus", "Would change 1 name"],
    );
    server.ft("policy demo --preset central").ok();
    assert_says(&server.ft("recipe demo rename sub minus --scope src").ok(), &["landed as"]);
    server.ft("policy demo --preset local").ok();

    for loses_index in [false, true] {
        server.stop("KILL");
        if loses_index {
            std::fs::remove_dir_all(server.path("data/index")).unwrap();
        }
        server.launch("");
        let impact = agent.call("impact", json!({ "path": "src/math.ts" }));
        assert_eq!(
            [&impact["importers"], &impact["tests"]],
            [&json!(["src/app.ts"]), &json!(["src/app.test.ts"])]
        );
        assert_says(&server.ft("impact demo src/math.ts").ok(), &["src/app.ts by al for i1", "`ft code`"]);
        assert_says(&server.ft("code demo").ok(), &["3 source files", "src/app.test.ts imports ./gone"]);
        assert_says(
            &server.ft("rule list demo").ok(),
            &["must not import src/math.ts", "by admin", "1 intent"],
        );
    }
    late.land(&[project.user]);
    assert_says(&server.trunk().text(project.user.0), &["math.minus(1)"]);
    assert_says(&server.ft("rule retract demo r1").ok(), &["withdrew 1 intent"]);
    server.ft("verify demo").ok();
}
