use colony::Problem;
use githost::pack::{Encoder, Form};
use githost::wire::pkt::{self, Band, Packet, Packets};
use githost::{Additions, ObjectId};

/// Pushes and fetches over smart HTTP on a connection of its own, with the requests that git makes.
pub struct Remote {
    pub http: reqwest::Client,
    /// The repository's address.
    pub url: String,
    pub token: String,
}

impl Remote {
    /// Pushes `head` to the branch `main`, and returns what the server said to the user.
    pub async fn push(&self, head: ObjectId, objects: &Additions) -> Result<String, Problem> {
        self.send(self.http.get(format!("{}/info/refs?service=git-receive-pack", self.url))).await?;

        let mut request = Packets::default();
        request
            .line(format_args!("{} {head} refs/heads/main\0 report-status-v2 side-band-64k", ObjectId::NULL))
            .flush();
        let mut pack = Encoder::new(objects.objects().len())?;
        for (_, object) in objects.objects() {
            pack.add(Form::Whole(object.kind), &object.data);
        }
        request.0.extend(pack.finish()?);
        let post = self.http.post(format!("{}/git-receive-pack", self.url));
        let reply = self
            .send(post.header("content-type", "application/x-git-receive-pack-request").body(request.0))
            .await?;

        let (mut rest, mut said) = (&reply[..], Vec::new());
        while let Some((Packet::Data(data), len)) = pkt::parse(rest)? {
            said.extend_from_slice(data.strip_prefix(&[Band::Progress as u8]).unwrap_or_default());
            rest = &rest[len..];
        }
        Ok(String::from_utf8_lossy(&said).into_owned())
    }

    /// Fetches `main` as a clone that has `have` would, discards the pack, and returns the tip.
    pub async fn fetch(&self, have: Option<ObjectId>) -> Result<ObjectId, Problem> {
        let listed = self.command("ls-refs", ["ref-prefix refs/heads/main".to_owned()]).await?;
        let tip = listed
            .get(4..44)
            .and_then(ObjectId::from_hex)
            .ok_or_else(|| Problem::server("main is not listed"))?;
        let options = ["thin-pack", "ofs-delta", "include-tag"].map(String::from);
        let lines =
            options.into_iter().chain([format!("want {tip}")]).chain(have.map(|have| format!("have {have}")));
        let reply = self.command("fetch", lines.chain(["done".to_owned()])).await?;
        if !reply.starts_with(b"000dpackfile\n") || !reply.ends_with(b"0000") {
            return Err(Problem::server("a fetch brought no whole pack"));
        }
        Ok(tip)
    }

    async fn command(
        &self,
        name: &str,
        arguments: impl IntoIterator<Item = String>,
    ) -> Result<Vec<u8>, Problem> {
        let mut body = Packets::default();
        body.line(format_args!("command={name}")).delimiter();
        arguments.into_iter().fold(&mut body, |body, argument| body.line(argument)).flush();
        let post =
            self.http.post(format!("{}/git-upload-pack", self.url)).header("git-protocol", "version=2");
        self.send(post.header("content-type", "application/x-git-upload-pack-request").body(body.0)).await
    }

    async fn send(&self, request: reqwest::RequestBuilder) -> Result<Vec<u8>, Problem> {
        let reply =
            async { request.bearer_auth(&self.token).send().await?.error_for_status()?.bytes().await };
        reply.await.map(Vec::from).map_err(|cause| Problem::server(format!("a git request failed: {cause}")))
    }
}
