use colony::Problem;
use serde_json::json;

use crate::client::Login;
use crate::output::Output;

pub fn run(output: Output) -> Result<(), Problem> {
    let was_saved = Login::forget()?;
    output.show(&json!({ "loggedOut": was_saved }), |_| {
        if was_saved { "Logged out." } else { "No login was saved." }.to_owned()
    })
}
