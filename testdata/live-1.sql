-- The live table of the first release's "serve", when it wrote export-1.json. Its servers were simulated.
-- Every later version must open it: tests/stored. Never edit it.
INSERT INTO live VALUES
('claim', '3e55e9643a89e218d9015c1bad3826c7e25bdedaecdbd35e28f49cffb036900c', 'LPPUCTLZFEYKCQEFG7QM', 1, 0, CAST('{"last":{"publisher":"p_irb6g57homyptspp","id":"882473c850ef877b"},"sequence":1,"renewed":1798779581}' AS BLOB), 0),
('claim', 'ccfff852fc48efcc4508341574bb62d55bde5b7538025bfb0e6f08dae1b8d307', 'ICPTWWBA4EM4UDAPU6ZU', 1, 0, CAST('{"last":{"publisher":"p_irb6g57homyptspp","id":"21c69bc4345420d3"},"sequence":1,"renewed":1798779581}' AS BLOB), 0),
('intake', 'hour', 'ZSIP52DVJRHEDPJ33WU2', 1, 1798783185, CAST('{"all":1,"unproven":1}' AS BLOB), 0),
('lock', 'p_irb6g57homyptspp', '3JBV5NXDPGUAZXAMAFDF', 1, 0, CAST('{"last":{"publisher":"p_irb6g57homyptspp","id":"882473c850ef877b"}}' AS BLOB), 0),
('metric', 'master_probes_total/ok', '', 0, 0, NULL, 1),
('metric', 'master_publishes_total/ok', '', 0, 0, NULL, 2),
('metric', 'master_publishes_total/quota_exceeded', '', 0, 0, NULL, 1),
('nonce#06e508d85e30cb3c2126768f19e64ad7', 'db0743e2dcba9ebf', 'H3MMCBJITEWDAMWMOB2A', 1, 1798780241, NULL, 0),
('nonce#1657a1de4441337b14fd69608333b55f', 'db0743e2dcba9ebf', 'HTEIC3MV3MVEG2ZIRUCW', 1, 1798780241, NULL, 0),
('nonce#f8c33839b69fc440f0d7b98ca439ce51', 'db0743e2dcba9ebf', 'ADQ4NNHIQ6WBL4YVXHW3', 1, 1798780241, NULL, 0),
('pulse', 'prober', 'TGSKYDJRHL743SATWAOT', 1, 1798865978, CAST('{"name":"prober","at":1798779578,"every":30}' AS BLOB), 0),
('pulse', 'upkeep', 'XDT5QK6COYRPJBYUF7WJ', 1, 1798865979, CAST('{"name":"upkeep","at":1798779579,"every":300}' AS BLOB), 0),
('rate', 'link-purge', '', 0, 1798783179, NULL, 1),
('refusal', 'p_irb6g57homyptspp', 'PLTA4QTE4LPGRS4SLLN2', 1, 1798865981, CAST('[{"publisher":"p_irb6g57homyptspp","id":"22bbab2b8d217a9b","key":"db0743e2dcba9ebf","instance":"third","code":"quota_exceeded","message":"the publisher''s quota of 2 live servers is full: stop one, or ask an admin for more","first":1798779581,"last":1798779581}]' AS BLOB), 0),
('server', 'p_irb6g57homyptspp/21c69bc4345420d3', 'GBD3FMCZNO4KEGSBVWG5', 1, 1798952381, X'b2015820dadbd184a2d526f1ebdd5c06fdad9359b228759b4d7f79d66689fa254aad854602646d61696e0358a7484c01002725000000016b3732bdccfff852fc48efcc4508341574bb62d55bde5b7538025bfb0e6f08dae1b8d307494549373732323437515251365137550010010e53696d756c61746564206d61696e0a626c6f6f6467756c6368034354460000000000000000b2d44af1f15c51a88a6931da2f2b3a1c47a04f22204e0634327047e6d81a29282fca420e3456440ec43ec9521b6483a511b70d6953e8f65d07fdfcc1a6fae2080463435446056973696d756c6174656407f5080109447f0000010a467f0000013bc10ca30167736b6970706564021b18f68c7fac96ef9f051a6b3732bd0d1a6b3732bd0e1a6b3732bd0f1b18f68c7fac96ef9f105006e508d85e30cb3c2126768f19e64ad7111b18f68c80d69ce19f12011302141a6b3732bd', 0),
('server', 'p_irb6g57homyptspp/882473c850ef877b', 'PF7S5D6DV2LRJ3OZCOHP', 1, 1798952381, X'b2015820dadbd184a2d526f1ebdd5c06fdad9359b228759b4d7f79d66689fa254aad8546026668696464656e0358a9484c01002725000000016b3732bd3e55e9643a89e218d9015c1bad3826c7e25bdedaecdbd35e28f49cffb036900c54434f49374f3442435335504d444e4e0010011053696d756c617465642068696464656e0a626c6f6f6467756c6368034354460000000000000000dcf1207bab0e9c3b01ee3eb7f68c219ef8a759e965aef6f407004c15bb8527bd04795693314ed8a1adabe582457624226edf72267afee3b6bcc881d8e686650d0463435446056973696d756c6174656407f5080109447f0000010a467f0000012eb70ca401626f6b021b18f68c7fad5baf49041a6b3732bd051a6b3732bd0d1a6b3732bd0e1a6b3732bd0f1b18f68c7fad5baf4810501657a1de4441337b14fd69608333b55f111b18f68c80d761a14812021302141a6b3732bd', 0),
('session', '8d56f81357568d5b99e4585658c7c95e51942c5b2a79796f755b715a0e35ffff', 'IR3D6NHY6JKDQPLKMQQS', 1, 1798822781, CAST('{"id":"8d56f8135756","person":{"door":"command line","name":"Sam"},"started":1798779581,"expires":1798822781,"vouched":1798779580}' AS BLOB), 0),
('stamp', 'list', '', 0, 0, NULL, 2405851);
