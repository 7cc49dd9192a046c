pub(crate) mod public {
    /// Not written yet.
    #[derive(Clone, Debug, PartialEq)]
    pub struct Bloomier;
    impl crate::sketch::Stored for Bloomier {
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
pub(crate) mod public_sizing {}
