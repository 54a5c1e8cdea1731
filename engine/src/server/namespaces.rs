//! An engine's namespaces, by name.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use dwellbench_proto::{MAX_TEXT_BYTES, Pipeline, pb};
use parking_lot::{Mutex, RwLock};

use crate::raw::Folder;
use crate::{Error, MAX_SHARDS, Namespace};

const DEFAULT_NAMESPACE: &str = "default";
const MAX_NAMESPACES: usize = 64;

#[derive(Debug)]
pub(crate) struct Namespaces {
    by_name: RwLock<BTreeMap<String, Arc<Namespace>>>,
    /// It is locked while one is made or removed, so that `by_name` is not while the disk works.
    changing: Mutex<()>,
    default_shards: usize,
    folder: Option<Folder>,
}

pub(crate) fn or_default(name: &str) -> &str {
    if name.is_empty() { DEFAULT_NAMESPACE } else { name }
}

impl Namespaces {
    pub fn open(default_shards: usize, data_dir: Option<&Path>) -> Result<Self, Error> {
        let (folder, logs) = data_dir.map(Folder::open).transpose()?.unzip();
        let namespaces =
            Self { by_name: RwLock::default(), changing: Mutex::default(), default_shards, folder };
        for log in logs.into_iter().flatten() {
            let (name, shards) =
                (log.snapshot.name().to_owned(), namespaces.shards(log.snapshot.shards()));
            if namespaces.find(&name).is_some() {
                return Err(log
                    .snapshot
                    .damaged("another folder has a namespace of the same name"));
            }
            let namespace = Arc::new(Namespace::recover(log, shards)?);
            tracing::info!(namespace = ?name, shards, "recovered");
            namespaces.by_name.write().insert(name, namespace);
        }
        Ok(namespaces)
    }

    /// Ordered by name.
    pub fn all(&self) -> BTreeMap<String, Arc<Namespace>> {
        self.by_name.read().clone()
    }

    /// The default namespace is started when it is first used.
    pub fn get(&self, name: &str) -> Result<Arc<Namespace>, Error> {
        match self.find(name) {
            Some(namespace) => Ok(namespace),
            None if or_default(name) == DEFAULT_NAMESPACE => {
                self.create(name, pb::Pipeline::default().try_into()?, 0)
            }
            None => Err(Error::NoNamespace(name.chars().take(100).collect())),
        }
    }

    /// 0 shards stand for the engine's own number, also after a restart with another.
    pub fn create(
        &self,
        name: &str,
        pipeline: Pipeline,
        asked_shards: u32,
    ) -> Result<Arc<Namespace>, Error> {
        let (name, shards) = (or_default(name), self.shards(asked_shards));
        Error::check_limit(name.len(), MAX_TEXT_BYTES, "bytes in a namespace's name")?;
        Error::check_limit(shards, MAX_SHARDS, "shards in a namespace")?;
        let _changing = self.changing.lock();
        if let Some(namespace) = self.find(name) {
            let same = *namespace.pipeline() == pipeline && namespace.shards() == shards;
            return same
                .then_some(namespace)
                .ok_or_else(|| Error::NamespaceExists(name.to_owned()));
        }
        Error::check_limit(self.by_name.read().len() + 1, MAX_NAMESPACES, "namespaces")?;
        let namespace = Arc::new(match &self.folder {
            Some(folder) => {
                Namespace::recover(folder.create(name, &pipeline, asked_shards)?, shards)?
            }
            None => Namespace::start(pipeline, shards)?,
        });
        self.by_name.write().insert(name.to_owned(), Arc::clone(&namespace));
        tracing::info!(namespace = ?name, shards, "created");
        Ok(namespace)
    }

    pub fn remove(&self, name: &str) -> Result<(), Error> {
        let _changing = self.changing.lock();
        let Some(namespace) = self.find(name) else { return Ok(()) };
        namespace.destroy()?;
        self.by_name.write().remove(or_default(name));
        tracing::info!(namespace = ?or_default(name), "dropped");
        Ok(())
    }

    pub fn find(&self, name: &str) -> Option<Arc<Namespace>> {
        self.by_name.read().get(or_default(name)).cloned()
    }

    fn shards(&self, asked: u32) -> usize {
        if asked == 0 { self.default_shards } else { asked as usize }
    }
}
