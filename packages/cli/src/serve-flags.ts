/** The flags of `aoicast serve`, and the server options that they stand for. */
import {
  DEFAULT_LIMITS,
  DEFAULT_TURN_TTL_SECONDS,
  type PinnedWorld,
  type SignalingServerOptions,
} from '@aoicast/signaling-server';
import { InvalidArgumentError, type Option } from 'commander';
import {
  parseCommaList,
  createFlag,
  createHostFlag,
  createPortFlag,
  parsePort,
  createIntegerParser,
} from './flags.ts';

export interface ServeFlags {
  port: number;
  host: string;
  static?: string;
  tlsCert?: string;
  tlsKey?: string;
  trustProxy?: string[];
  keyFile?: string;
  origin?: string[];
  jwks?: string;
  jwtIssuer?: string;
  jwtAudience?: string;
  world?: Record<string, PinnedWorld>;
  otherWorlds: 'allow' | 'refuse';
  stunPort?: number | 'off';
  stunHost?: string;
  stunUrl?: string[];
  turnUrl?: string[];
  turnTtl: number;
  maxSockets: number;
  maxSocketsPerAddress: number;
  maxPeersPerWorld: number;
  maxWorlds: number;
  redis?: string;
  metricsPort?: number;
  metricsHost?: string;
  logLevel: string;
}

/** By their heading in the help. */
export function createServeFlags(): Record<string, Option[]> {
  const createListFlag = (usage: string, description: string) =>
    createFlag(usage, description).argParser(parseCommaList);
  const createLimitFlag = (name: string, description: string, defaultValue: number) =>
    createFlag(`${name} <n>`, description).argParser(createIntegerParser(1)).default(defaultValue);

  return {
    'Listening:': [
      createPortFlag(),
      createHostFlag(),
      createFlag('--static <dir>', 'serve this directory too, such as the built game'),
      createFlag('--tls-cert <file>', 'PEM certificate chain, for HTTPS without a proxy'),
      createFlag('--tls-key <file>', 'its PEM private key'),
      createListFlag(
        '--trust-proxy <list>',
        'trust X-Forwarded-* from these: addresses, subnets, loopback, uniquelocal',
      ),
    ],
    'Admission:': [
      createFlag(
        '--key-file <file>',
        'where to keep the secret (default: ~/.local/state/aoicast/server.key)',
      ),
      createListFlag('--origin <list>', 'allow only pages from these origins'),
      createFlag('--jwks <file or url>', 'admit only with a JWT signed by one of these keys'),
      createFlag('--jwt-issuer <iss>', 'require this "iss" claim'),
      createFlag('--jwt-audience <aud>', 'require this "aud" claim'),
      createFlag('--world <list>', 'pin worlds, each as name=aoiRadius or name=aoiRadius:maxPeers').argParser(
        parsePinnedWorlds,
      ),
      createFlag('--other-worlds <policy>', 'for worlds that are not pinned')
        .choices(['allow', 'refuse'])
        .default('allow'),
    ],
    'STUN and TURN:': [
      createFlag('--stun-port <n>', 'UDP port for STUN, or "off" (default: as --port)').argParser((text) =>
        text === 'off' ? text : parsePort(text),
      ),
      createFlag(
        '--stun-host <address>',
        'address for STUN; :: is all, IPv4 and IPv6 (default: as --host, or :: for 0.0.0.0)',
      ),
      createListFlag('--stun-url <list>', 'other STUN servers to name, such as stun:stun.example:3478'),
      createListFlag(
        '--turn-url <list>',
        'coturn to hand out credentials for, such as turn:turn.example:3478',
      ),
      createFlag('--turn-ttl <seconds>', 'how long they last')
        .argParser(createIntegerParser(60))
        .default(DEFAULT_TURN_TTL_SECONDS),
    ],
    'Limits:': [
      createLimitFlag('--max-sockets', 'on this node', DEFAULT_LIMITS.sockets),
      createLimitFlag(
        '--max-sockets-per-address',
        "an address's rates grow with it",
        DEFAULT_LIMITS.socketsPerAddress,
      ),
      createLimitFlag('--max-peers-per-world', 'on all nodes', DEFAULT_LIMITS.peersPerWorld),
      createLimitFlag('--max-worlds', 'on all nodes', DEFAULT_LIMITS.worlds),
    ],
    'Operations:': [
      createFlag('--redis <url>', 'act as one server with the other nodes on this Redis'),
      createFlag('--metrics-port <n>', 'serve Prometheus metrics at /metrics on this port').argParser(
        parsePort,
      ),
      createFlag('--metrics-host <address>', 'address for metrics (default: 127.0.0.1)'),
      createFlag('--log-level <level>', 'of the JSON lines on standard output')
        .choices(['debug', 'info', 'warn', 'error', 'silent'])
        .default('info'),
    ],
  };
}

export const SECRETS_HELP = `
Secrets come from the environment only, since other users can read a command line:
  AOICAST_SECRET       gives the key that signs tickets, in place of --key-file
  AOICAST_JWT_SECRET   admit only with a JWT signed with this secret
  AOICAST_TURN_SECRET  coturn's static-auth-secret, for --turn-url`;

/** The flag or variable behind each option that the server may reject. The longest matching path applies. */
export const SOURCE_OF_OPTION: Record<string, string> = {
  host: '--host',
  staticDir: '--static',
  tls: '--tls-cert with --tls-key',
  'tls.certFile': '--tls-cert',
  'tls.keyFile': '--tls-key',
  trustProxy: '--trust-proxy',
  secret: 'The secret (AOICAST_SECRET, or the key file)',
  origins: '--origin',
  jwt: 'Admission by JWT (AOICAST_JWT_SECRET, --jwks)',
  'jwt.secret': 'AOICAST_JWT_SECRET',
  'jwt.jwks': '--jwks',
  'jwt.issuer': '--jwt-issuer',
  'jwt.audience': '--jwt-audience',
  worlds: '--world',
  otherWorlds: '--other-worlds refuse',
  stun: '--stun-host',
  iceServers: '--stun-url',
  'turn.urls': '--turn-url',
  'turn.secret': 'AOICAST_TURN_SECRET',
  redis: '--redis',
  metrics: '--metrics-port',
  'metrics.host': '--metrics-host',
};

/** An incomplete group is passed on as it is, so that the server's error names the missing member. */
export function createServerOptions(flags: ServeFlags, env: NodeJS.ProcessEnv): SignalingServerOptions {
  return {
    port: flags.port,
    host: flags.host,
    staticDir: flags.static,
    tls: omitIfEmpty({ certFile: flags.tlsCert!, keyFile: flags.tlsKey! }),
    trustProxy: flags.trustProxy,
    origins: flags.origin,
    jwt: omitIfEmpty({
      secret: env.AOICAST_JWT_SECRET,
      jwks: flags.jwks,
      issuer: flags.jwtIssuer,
      audience: flags.jwtAudience,
    }),
    worlds: flags.world,
    otherWorlds: flags.otherWorlds,
    stun: flags.stunPort !== 'off' && { port: flags.stunPort, host: flags.stunHost },
    iceServers: flags.stunUrl && [{ urls: flags.stunUrl }],
    turn: flags.turnUrl && {
      urls: flags.turnUrl,
      secret: env.AOICAST_TURN_SECRET!,
      ttlSeconds: flags.turnTtl,
    },
    limits: {
      sockets: flags.maxSockets,
      socketsPerAddress: flags.maxSocketsPerAddress,
      peersPerWorld: flags.maxPeersPerWorld,
      worlds: flags.maxWorlds,
    },
    redis: flags.redis,
    metrics: omitIfEmpty({ port: flags.metricsPort!, host: flags.metricsHost }),
  };
}

function omitIfEmpty<T extends object>(group: T): T | undefined {
  return Object.values(group).some((value) => value !== undefined) ? group : undefined;
}

function parsePinnedWorlds(
  text: string,
  previous: Record<string, PinnedWorld> = {},
): Record<string, PinnedWorld> {
  const entries = parseCommaList(text).map((pin): [string, PinnedWorld] => {
    const [, name, radius, maxPeers] = /^(.+?)\s*=\s*([^=:]+)(?::(\d+))?$/.exec(pin) ?? [];
    if (!name || !(Number(radius) > 0))
      throw new InvalidArgumentError('Give it as in main=100 or main=100:64.');
    return [
      name,
      { aoiRadius: Number(radius), maxPeers: maxPeers ? createIntegerParser(1)(maxPeers) : undefined },
    ];
  });
  return { ...previous, ...Object.fromEntries(entries) };
}
