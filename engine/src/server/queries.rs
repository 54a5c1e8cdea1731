//! What the engine and the gateway to Kafka nodes both know of the protocol. Above all that is the
//! list of queries that are answered device by device, so a new one is added only here.

use dwellbench_proto::pb;
use prost::Message;
use tonic::{Status, Streaming};

use super::methods::{Methods, Replies};
use crate::{Error, Namespace, Pages};

/// Adds every query whose rows each belong to one device.
pub fn device_queries<S: QueryServer>(methods: Methods<S>) -> Methods<S> {
    methods
        .query("Engine/Fates", |namespace, selection| Ok(namespace.fates(selection)))
        .query("Engine/Current", |namespace, selection| Ok(namespace.current(selection)))
        .query("Engine/Rollup", |namespace, selection| Ok(namespace.rollup(selection)))
        .query("Engine/Changes", Namespace::changes)
        .query("Engine/Transitions", Namespace::transitions)
        .query("Equipment/Levels", Namespace::levels)
        .query("Equipment/Bins", Namespace::bins)
        .query("Equipment/Flapping", Namespace::flapping)
        .query("Equipment/Silent", Namespace::silent)
        .query("Equipment/Outliers", Namespace::outliers)
        .query("Equipment/Alerts", Namespace::alerts)
        .query("Windows/Hopping", Namespace::hopping)
        .query("Windows/Sessions", Namespace::sessions)
}

/// How a namespace answers a query.
pub type Answer<In, Page> = fn(&Namespace, In) -> Result<Pages<Page>, Error>;

/// A server of [`device_queries`]. An engine calls `answer`; a gateway calls `method` on others.
pub trait QueryServer: Clone + Send + Sync + 'static {
    /// Answers one request.
    fn query<In: Query, Page: DevicePage>(
        self,
        method: &'static str,
        answer: Answer<In, Page>,
        request: In,
    ) -> impl Future<Output = Result<Replies<Page>, Status>> + Send + 'static;
}

impl<S: QueryServer> Methods<S> {
    fn query<In: Query, Page: DevicePage>(
        self,
        method: &'static str,
        answer: Answer<In, Page>,
    ) -> Self {
        self.streaming(method, move |server: S, request| server.query(method, answer, request))
    }
}

/// A request about one namespace.
pub trait Query: Message + Clone + Default + 'static {
    /// Returns the name of that namespace.
    fn namespace(&self) -> &str;

    /// Returns the field for the time that the answer is for, if the request has one.
    fn now_mut(&mut self) -> Option<&mut Option<i64>> {
        None
    }
}

macro_rules! queries {
    (named: $($request:ident)*) => {$(
        impl Query for pb::$request {
            fn namespace(&self) -> &str {
                &self.namespace
            }
        }
    )*};
    (selecting: $($request:ident $(.$now:ident)?)*) => {$(
        impl Query for pb::$request {
            fn namespace(&self) -> &str {
                self.selection.as_ref().map_or("", Query::namespace)
            }

            $(fn now_mut(&mut self) -> Option<&mut Option<i64>> {
                Some(&mut self.$now)
            })?
        }
    )*};
}

queries!(named: Selection NamespaceRequest SubscribeRequest VisibleRequest);
queries!(named: ReplayRequest AddViewRequest AlertLogRequest ProducerRequest);
queries!(selecting: AlertsRequest ReadRequest TileRequest ChangesRequest.now_us BinsRequest.now_us);
queries!(selecting: TransitionsRequest.now_us WindowRequest.now_us FlappingRequest.now_us);
queries!(selecting: SilentRequest.now_us OutliersRequest.now_us);
queries!(selecting: HoppingRequest.now_us SessionsRequest.now_us);

/// A page whose rows each belong to a device.
pub trait DevicePage: Message + Default + 'static {
    /// Returns the device of each row.
    fn devices(&self) -> impl DoubleEndedIterator<Item = &str>;
}

macro_rules! device_pages {
    ($($page:ident)*) => {$(device_pages!($page: rows);)*};
    ($page:ident: $($rows:ident)*) => {
        impl DevicePage for pb::$page {
            fn devices(&self) -> impl DoubleEndedIterator<Item = &str> {
                std::iter::empty()$(.chain(self.$rows.iter().map(|row| row.device_id.as_str())))*
            }
        }
    };
}

device_pages!(FatesPage CurrentPage RollupPage ChangesPage TransitionsPage);
device_pages!(LevelsPage SilentPage OutliersPage AlertsPage WindowsPage);
device_pages!(TilePage: current levels changes flapping silent windows);

/// Joins the parts of a change of the device table, and refuses more than `limit` bytes of them.
pub async fn join_device_change(
    mut parts: Streaming<pb::SetDevicesRequest>,
    limit: usize,
) -> Result<pb::SetDevicesRequest, Status> {
    let mut change = parts.message().await?.unwrap_or_default();
    let mut bytes = change.encoded_len();
    while let Some(part) = parts.message().await? {
        bytes += part.encoded_len();
        Error::check_limit(bytes, limit, "bytes in a change of the device table")?;
        change.remove.extend(part.remove);
        change.devices.extend(part.devices);
    }
    Ok(change)
}

/// Returns the reply to `CreateNamespace`.
pub fn namespace_info(shards: usize) -> pb::NamespaceInfo {
    let engine_version = env!("CARGO_PKG_VERSION").to_owned();
    pb::NamespaceInfo { shards: shards.try_into().unwrap_or(u32::MAX), engine_version }
}
