//! The object store: whole objects in, and whole objects out.

use std::io::{self, Write};

use bytes::Bytes;
use config::limits;
use futures_util::{StreamExt, TryStreamExt, stream};
use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey as Key};
use object_store::path::Path;
use object_store::prefix::PrefixStore;
use object_store::{ClientConfigKey, ObjectStore, ObjectStoreExt, RetryConfig, WriteMultipart};
use tokio::time::timeout;

use crate::{Error, Result, block_on};

/// A larger object goes up in parts of this size, and comes down in ranges of it, each within the client's time limit.
const PART_BYTES: usize = 16 << 20;
const PARTS_AT_ONCE: usize = 4;

pub struct Bucket(PrefixStore<AmazonS3>);

impl Bucket {
    /// All else comes from the usual `AWS_` variables.
    pub fn new(url: &str) -> Result<Self> {
        let wrong = || {
            Error::Setup("--objects is not an S3 address; write one such as s3://bucket/firetrident".into())
        };
        let address = url.strip_prefix("s3://").ok_or_else(wrong)?;
        let (bucket, prefix) = address.split_once('/').unwrap_or((address, ""));
        let prefix = Path::parse(prefix).ok().filter(|_| !bucket.is_empty()).ok_or_else(wrong)?;

        let builder = AmazonS3Builder::from_env().with_bucket_name(bucket);
        // With none of these the library would look for a cloud's metadata service, and take long to give up.
        let sources = [
            Key::AccessKeyId,
            Key::WebIdentityTokenFile,
            Key::ContainerCredentialsRelativeUri,
            Key::ContainerCredentialsFullUri,
            Key::MetadataEndpoint,
        ];
        if sources.iter().all(|source| builder.get_config_value(source).is_none()) {
            return Err(Error::Setup(
                "there are no credentials for the object store; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, \
                 or AWS_METADATA_ENDPOINT for an instance's role"
                    .into(),
            ));
        }
        let endpoint =
            builder.get_config_value(&Key::S3Endpoint).or(builder.get_config_value(&Key::Endpoint));
        if endpoint.as_ref().is_some_and(|url| !url.starts_with("http://") && !url.starts_with("https://")) {
            return Err(Error::Setup("AWS_ENDPOINT_URL must start with http:// or https://".into()));
        }
        let store = builder
            .with_allow_http(endpoint.is_some_and(|url| url.starts_with("http://")))
            .with_config(
                Key::Client(ClientConfigKey::Timeout),
                format!("{}s", limits::OBJECTS_WAIT.as_secs()),
            )
            .with_retry(RetryConfig { retry_timeout: limits::OBJECTS_RETRY, ..RetryConfig::default() });
        Ok(Self(PrefixStore::new(store.build()?, prefix)))
    }

    pub fn get_small(&self, object: &str) -> Result<Option<Bytes>> {
        match block_on(async { self.0.get(&object.into()).await?.bytes().await }) {
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            found => Ok(Some(found?)),
        }
    }

    pub fn put(&self, object: &str, content: Bytes) -> Result<()> {
        block_on(async {
            if content.len() <= PART_BYTES {
                return Ok(self.0.put(&object.into(), content.into()).await.map(drop)?);
            }
            let mut upload =
                WriteMultipart::new_with_chunk_size(self.0.put_multipart(&object.into()).await?, PART_BYTES);
            for part in content.chunks(PART_BYTES) {
                if let Err(error) = upload.wait_for_capacity(PARTS_AT_ONCE).await {
                    let _ = timeout(limits::OBJECTS_RETRY, upload.abort()).await;
                    return Err(error.into());
                }
                upload.put(content.slice_ref(part));
            }
            Ok(upload.finish().await.map(drop)?)
        })
    }

    /// Writes the object's `len` bytes to `out`, whose own failure is the inner one.
    pub fn get(&self, object: &str, len: u64, mut out: impl Write) -> Result<io::Result<()>> {
        let object = Path::from(object);
        let part = |start: u64| self.0.get_range(&object, start..len.min(start + PART_BYTES as u64));
        block_on(async {
            let mut parts = stream::iter((0..len).step_by(PART_BYTES)).map(part).buffered(PARTS_AT_ONCE);
            let failed = |error| match error {
                object_store::Error::NotFound { .. } => {
                    Error::Damaged { object: object.to_string(), fault: "it is missing" }
                }
                error => error.into(),
            };
            while let Some(part) = parts.try_next().await.map_err(failed)? {
                if let Err(error) = out.write_all(&part) {
                    return Ok(Err(error));
                }
            }
            Ok(Ok(()))
        })
    }

    /// One that is not there counts as deleted.
    pub fn delete(&self, objects: &[String]) -> Result<()> {
        let paths = Vec::from_iter(objects.iter().map(|object| Ok(Path::from(&**object))));
        let outcomes: Vec<_> = block_on(self.0.delete_stream(stream::iter(paths).boxed()).collect());
        outcomes.into_iter().try_for_each(|outcome| match outcome {
            Ok(_) | Err(object_store::Error::NotFound { .. }) => Ok(()),
            Err(error) => Err(error.into()),
        })
    }
}
