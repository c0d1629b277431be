use colony::Problem;
use githost::ObjectId;
use githost::wire::pkt::Packets;

/// Follows the branch `main` over smart HTTP, with the requests that git makes, and discards the packs.
pub struct Fetcher {
    pub http: reqwest::Client,
    /// The repository's address.
    pub url: String,
    pub token: String,
    pub tip: Option<ObjectId>,
}

impl Fetcher {
    pub async fn fetch(&mut self) -> Result<(), Problem> {
        let listed = self.command("ls-refs", ["ref-prefix refs/heads/main".to_owned()]).await?;
        let tip = listed
            .get(4..44)
            .and_then(ObjectId::from_hex)
            .ok_or_else(|| Problem::server("main is not listed"))?;
        let options = ["thin-pack", "ofs-delta", "include-tag"].map(String::from);
        let lines = options
            .into_iter()
            .chain([format!("want {tip}")])
            .chain(self.tip.map(|have| format!("have {have}")));
        let reply = self.command("fetch", lines.chain(["done".to_owned()])).await?;
        if !reply.starts_with(b"000dpackfile\n") || !reply.ends_with(b"0000") {
            return Err(Problem::server("a fetch brought no whole pack"));
        }
        self.tip = Some(tip);
        Ok(())
    }

    async fn command(
        &self,
        name: &str,
        arguments: impl IntoIterator<Item = String>,
    ) -> Result<Vec<u8>, Problem> {
        let mut body = Packets::default();
        body.line(format_args!("command={name}")).delimiter();
        arguments.into_iter().fold(&mut body, |body, argument| body.line(argument)).flush();
        let request =
            self.http.post(format!("{}/git-upload-pack", self.url)).bearer_auth(&self.token).body(body.0);
        let request = request
            .header("git-protocol", "version=2")
            .header("content-type", "application/x-git-upload-pack-request");
        let reply = async { request.send().await?.error_for_status()?.bytes().await };
        reply.await.map(Vec::from).map_err(|cause| Problem::server(format!("a fetch failed: {cause}")))
    }
}
