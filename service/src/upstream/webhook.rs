use colony::{Problem, ProblemKind};
use hmac::{Hmac, KeyInit, Mac};

use crate::Service;

impl Service {
    /// A webhook only asks for a round, so nothing in it is believed, and one that comes twice does no harm.
    pub async fn hear_webhook(&self, colony: &str, signature: &str, body: &[u8]) -> Result<(), Problem> {
        let wrong = || {
            Problem::new(ProblemKind::Auth, "the signature does not match")
                .then("use the secret that `ft upstream <colony>` shows")
        };
        let runner = self.0.colonies.loaded(&colony.parse()?).ok_or_else(wrong)?;
        let address = runner.front().upstream.clone().ok_or_else(wrong)?;
        let mac =
            Hmac::<sha2::Sha256>::new_from_slice(super::webhook_secret(&self.0.keys, &address).as_bytes())
                .map_err(|_| wrong())?;
        let signature = const_hex::decode(signature.trim_start_matches("sha256=")).map_err(|_| wrong())?;
        mac.chain_update(body).verify_slice(&signature).map_err(|_| wrong())?;
        runner.syncer.nudge.notify_one();
        Ok(())
    }
}
