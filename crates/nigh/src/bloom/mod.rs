pub(crate) mod public {
    /// Not written yet.
    #[derive(Clone, Debug, PartialEq)]
    pub struct Bloom;
    impl crate::sketch::Stored for Bloom {
        fn write_body(&self, _: &mut crate::codec::Writer) {
            todo!()
        }
        fn read_body(_: &mut crate::codec::Reader<'_>) -> crate::Result<Self> {
            todo!()
        }
        fn heap_bytes(&self) -> usize {
            todo!()
        }
        fn state(&self) -> crate::summary::State {
            todo!()
        }
    }
    /// Not written yet.
    #[derive(Clone, Debug, PartialEq)]
    pub struct ScalableBloom;
    impl crate::sketch::Stored for ScalableBloom {
        fn write_body(&self, _: &mut crate::codec::Writer) {
            todo!()
        }
        fn read_body(_: &mut crate::codec::Reader<'_>) -> crate::Result<Self> {
            todo!()
        }
        fn heap_bytes(&self) -> usize {
            todo!()
        }
        fn state(&self) -> crate::summary::State {
            todo!()
        }
    }
    /// Not written yet.
    #[derive(Clone, Debug, PartialEq)]
    pub struct CountingBloom;
    impl crate::sketch::Stored for CountingBloom {
        fn write_body(&self, _: &mut crate::codec::Writer) {
            todo!()
        }
        fn read_body(_: &mut crate::codec::Reader<'_>) -> crate::Result<Self> {
            todo!()
        }
        fn heap_bytes(&self) -> usize {
            todo!()
        }
        fn state(&self) -> crate::summary::State {
            todo!()
        }
    }
}
pub(crate) mod public_redis {
    /// Not written yet.
    #[derive(Clone, Debug, PartialEq)]
    pub struct Bloom;
    impl crate::sketch::Stored for Bloom {
        fn write_body(&self, _: &mut crate::codec::Writer) {
            todo!()
        }
        fn read_body(_: &mut crate::codec::Reader<'_>) -> crate::Result<Self> {
            todo!()
        }
        fn heap_bytes(&self) -> usize {
            todo!()
        }
        fn state(&self) -> crate::summary::State {
            todo!()
        }
    }
    impl crate::host::RedisFields for Bloom {
        fn save_fields(&self, _: &mut dyn crate::host::FieldSink) {
            todo!()
        }
        fn load_fields(
            _: &mut dyn crate::host::FieldSource,
            _: &crate::host::Loading,
        ) -> crate::Result<Self> {
            todo!()
        }
    }
}
pub(crate) mod public_sizing {}
