//! An engine's namespaces, by name.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use dwellbench_proto::{FleetTime, MAX_TEXT_BYTES, Pipeline, pb};
use parking_lot::{Mutex, RwLock};

use super::memory::MemoryLimit;
use crate::raw::{Access, Folder, Log, Origin};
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
    pub memory: MemoryLimit,
    /// Whether the default namespace notes when it was first used. On Kafka no record says so.
    pub dates_default: bool,
}

pub(crate) fn or_default(name: &str) -> &str {
    if name.is_empty() { DEFAULT_NAMESPACE } else { name }
}

impl Namespaces {
    pub fn open(default_shards: usize, data_dir: Option<(&Path, Access)>) -> Result<Self, Error> {
        let opened = data_dir.map(|(path, access)| Folder::open(path, access));
        let ((folder, logs), (by_name, changing, memory)) =
            (opened.transpose()?.unzip(), Default::default());
        let namespaces =
            Self { by_name, changing, default_shards, folder, memory, dates_default: true };
        logs.into_iter().flatten().try_for_each(|log| namespaces.recover(log))?;
        Ok(namespaces)
    }

    pub fn recover(&self, log: Log) -> Result<(), Error> {
        let Origin { name, shards, .. } = log.snapshot.origin();
        if self.find(&name).is_some() {
            return Err(log.snapshot.damaged("another folder has a namespace of the same name"));
        }
        let namespace = Arc::new(Namespace::recover(log, self.shards(shards))?);
        tracing::info!(namespace = ?name, shards = namespace.shards(), "recovered");
        self.by_name.write().insert(name, namespace);
        Ok(())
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
                let created = self.dates_default.then(FleetTime::wall_clock);
                self.create(name, pb::Pipeline::default().try_into()?, 0, created)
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
        created: Option<FleetTime>,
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
        let all = self.all();
        if all.len() >= MAX_NAMESPACES {
            return Err(Error::TooManyNamespaces(MAX_NAMESPACES));
        }
        self.memory.check_shards(all.values().map(|it| it.shards()).sum(), shards)?;
        let origin = Origin { name: name.to_owned(), shards: asked_shards, created };
        let namespace = Arc::new(match &self.folder {
            Some(folder) => Namespace::recover(folder.create(&origin, &pipeline)?, shards)?,
            None => Namespace::in_memory(origin, pipeline, shards)?,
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
