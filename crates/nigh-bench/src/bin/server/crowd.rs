//! Many connections, each with one request in flight, driven from one thread.

use std::io::{ErrorKind, Read, Write};
use std::net::SocketAddr;
use std::time::Instant;

use anyhow::{Result, ensure};
use mio::net::TcpStream;
use mio::{Events, Interest, Poll, Token};
use nigh_bench::client::Replies;

struct Lane {
    stream: TcpStream,
    replies: Replies,
    sent: Instant,
}

pub(crate) struct Crowd {
    poll: Poll,
    lanes: Vec<Lane>,
}

impl Lane {
    fn send(&mut self, request: &[u8]) -> Result<()> {
        self.replies.expect(1);
        self.sent = Instant::now();
        Ok(self.stream.write_all(request)?)
    }
}

impl Crowd {
    pub(crate) fn connect(address: SocketAddr, connections: usize) -> Result<Self> {
        let mut crowd = Self { poll: Poll::new()?, lanes: Vec::new() };
        for index in 0..connections {
            let stream = std::net::TcpStream::connect(address)?;
            stream.set_nodelay(true)?;
            stream.set_nonblocking(true)?;
            let mut stream = TcpStream::from_std(stream);
            crowd.poll.registry().register(&mut stream, Token(index), Interest::READABLE)?;
            crowd.lanes.push(Lane { stream, replies: Replies::default(), sent: Instant::now() });
        }
        Ok(crowd)
    }

    /// Gives each request's latency in microseconds.
    pub(crate) fn run(&mut self, requests: &[Vec<u8>]) -> Result<Vec<f64>> {
        let (mut unsent, mut latencies) = (requests.iter(), Vec::with_capacity(requests.len()));
        self.lanes
            .iter_mut()
            .zip(&mut unsent)
            .try_for_each(|(lane, request)| lane.send(request))?;
        let (mut events, mut buffer) = (Events::with_capacity(self.lanes.len()), [0; 4096]);
        while latencies.len() < requests.len() {
            self.poll.poll(&mut events, None)?;
            for event in &events {
                let lane = &mut self.lanes[event.token().0];
                let len = match lane.stream.read(&mut buffer) {
                    Err(error) if error.kind() == ErrorKind::WouldBlock => continue,
                    read => read?,
                };
                ensure!(len > 0, "the server closed a connection");
                if lane.replies.take(&buffer[..len])? {
                    latencies.push(lane.sent.elapsed().as_secs_f64() * 1e6);
                    unsent.next().map_or(Ok(()), |request| lane.send(request))?;
                }
            }
        }
        Ok(latencies)
    }
}
