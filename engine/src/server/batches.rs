//! Reads the batches of a gRPC stream in place.
//!
//! tonic gathers every message in a buffer of its own, and copies a large one twice on the way.
//! A batch mostly comes as one HTTP/2 frame, so its columns can point into that frame instead.

use axum::body::{Body, BodyDataStream};
use bytes::{Buf, Bytes, BytesMut};
use dwellbench_proto::{MAX_BATCH_BYTES, pb};
use futures::{StreamExt, stream};
use prost::Message;
use tonic::{Code, Status};

use super::methods::Replies;

/// A message begins with a byte that says whether it is compressed, and four for its length.
const HEADER_BYTES: usize = 5;

pub(super) fn batches_of(body: Body) -> Replies<pb::Batch> {
    let frames = Frames { body: body.into_data_stream(), unread: Bytes::new() };
    let next = |mut frames: Frames| async move {
        Ok(frames.next_batch().await?.map(|batch| (batch, frames)))
    };
    stream::try_unfold(frames, next).boxed()
}

struct Frames {
    body: BodyDataStream,
    /// What is left of the last frame.
    unread: Bytes,
}

impl Frames {
    async fn next_batch(&mut self) -> Result<Option<pb::Batch>, Status> {
        if !self.has_more().await? {
            return Ok(None);
        }
        let mut header = self.take(HEADER_BYTES).await?;
        let (is_compressed, length) = (header.get_u8() != 0, header.get_u32() as usize);
        if is_compressed {
            return Err(Status::internal("a batch is marked as compressed, and its stream is not"));
        }
        if length > MAX_BATCH_BYTES {
            return Err(Status::out_of_range(format!(
                "the batch is too large: it has {length} bytes, and the limit is {MAX_BATCH_BYTES}"
            )));
        }
        let batch = pb::Batch::decode(self.take(length).await?);
        batch.map(Some).map_err(|cause| Status::internal(cause.to_string()))
    }

    async fn take(&mut self, length: usize) -> Result<Bytes, Status> {
        if self.unread.len() >= length {
            return Ok(self.unread.split_to(length));
        }
        let mut gathered = BytesMut::with_capacity(length);
        while gathered.len() < length {
            if !self.has_more().await? {
                return Err(Status::internal("the stream ends within a batch"));
            }
            let part = self.unread.len().min(length - gathered.len());
            gathered.extend_from_slice(&self.unread.split_to(part));
        }
        Ok(gathered.freeze())
    }

    /// A client that cancels its call has ended it.
    async fn has_more(&mut self) -> Result<bool, Status> {
        while self.unread.is_empty() {
            let Some(frame) = self.body.next().await else { return Ok(false) };
            match frame.map_err(|cause| Status::from_error(cause.into_inner())) {
                Ok(frame) => self.unread = frame,
                Err(status) if status.code() == Code::Cancelled => return Ok(false),
                Err(status) => return Err(status),
            }
        }
        Ok(true)
    }
}

#[cfg(test)]
mod tests {
    use futures::TryStreamExt;

    use super::*;

    fn on_the_wire(batch: &pb::Batch) -> Vec<u8> {
        let length = u32::try_from(batch.encoded_len()).unwrap();
        [&[0][..], &length.to_be_bytes(), &batch.encode_to_vec()].concat()
    }

    async fn read(bytes: &[u8], frame_bytes: usize) -> Result<Vec<pb::Batch>, Status> {
        let frames: Vec<_> = bytes.chunks(frame_bytes).map(<[u8]>::to_vec).collect();
        batches_of(Body::from_stream(stream::iter(frames).map(Ok::<_, Status>))).try_collect().await
    }

    #[tokio::test]
    async fn frames_may_end_anywhere_but_the_stream_only_between_batches() {
        let envelope = Some(pb::Envelope { producer: "a producer".into(), ..Default::default() });
        let full = pb::Batch { envelope, columns: None };
        let batches = [full.clone(), pb::Batch::default(), full];
        let bytes: Vec<_> = batches.iter().flat_map(on_the_wire).collect();
        for frame_bytes in 1..=bytes.len() {
            assert_eq!(read(&bytes, frame_bytes).await.unwrap(), batches);
        }
        for cut in [1, HEADER_BYTES, bytes.len() - 1] {
            assert!(read(&bytes[..cut], 7).await.unwrap_err().message().contains("ends within"));
        }
        assert!(read(&[1, 0, 0, 0, 0], 7).await.unwrap_err().message().contains("compressed"));
    }
}
