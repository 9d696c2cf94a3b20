/** Validates a game's options, and fills in the defaults. */
import {
  assertArgument,
  assertKnownOptions,
  isBetween,
  isName,
  isPlainObject,
  NAME_CONSTRAINT,
} from '@aoicast/base';
import { adaptivePolicy, compassPolicy, isToken, TOKEN_CONSTRAINT, type Settings } from '@aoicast/core';
import type { JoinOptions, WorldOptions } from './types.ts';

/** An option's constraint, as text and as a predicate. */
type Rule = [expected: string, test: (value: unknown) => boolean];

const BOOLEAN_RULE: Rule = ['true or false', (value) => typeof value === 'boolean'];
const ICE_URL = /^(stun|turn)s?:\S+$/;

const RULES: Record<Exclude<keyof JoinOptions, 'position' | 'server' | symbol>, Rule> = {
  aoiRadius: ['a number from 0.000001 to 1000000000', (value) => isBetween(value, 1e-6, 1e9)],
  world: [NAME_CONSTRAINT, isName],
  state: ['a plain object', isPlainObject],
  iaoiRadius: ['a number from 0 up', (value) => isBetween(value, 0, Infinity)],
  maxLinks: [
    'a whole number from 2 up, or Infinity',
    (value) => isBetween(value, 2, Infinity) && Math.floor(value) === value,
  ],
  dialsPerSecond: ['a number from 0 up, or Infinity', (value) => isBetween(value, 0, Infinity)],
  forwarding: ["'adaptive' or 'compass'", (value) => value === 'adaptive' || value === 'compass'],
  tickHz: ['a number from 1 to 30', (value) => isBetween(value, 1, 30)],
  maxUploadBytesPerSecond: [
    'a number from 1000 up, or Infinity',
    (value) => isBetween(value, 1000, Infinity),
  ],
  observer: BOOLEAN_RULE,
  validate: ['a function', (value) => typeof value === 'function'],
  token: [
    `${TOKEN_CONSTRAINT}, or a function that returns one`,
    (value) => isToken(value) || typeof value === 'function',
  ],
  iceServers: [
    "a list such as [{ urls: 'stun:example.com:3478' }], in which each TURN server has a username and a credential",
    (value) => Array.isArray(value) && value.every(isIceServer),
  ],
  relayOnly: BOOLEAN_RULE,
  signal: ['an AbortSignal', (value) => typeof value === 'object' && value !== null && 'aborted' in value],
};

function isIceServer(server: unknown): boolean {
  if (!isPlainObject(server)) return false;
  const hasLogin = typeof server.username === 'string' && typeof server.credential === 'string';
  return [server.urls]
    .flat()
    .every((url) => typeof url === 'string' && ICE_URL.test(url) && (hasLogin || url.startsWith('stun')));
}

export function resolveSettings(options: WorldOptions): Settings {
  const example =
    "an object such as { server: 'http://localhost:8080', position: { x: 0, y: 0 }, aoiRadius: 100 }";
  assertArgument(
    typeof options === 'object' && options !== null,
    'bad-option',
    'The options',
    example,
    options,
  );
  assertKnownOptions('joinWorld()', options, ['server', 'position', ...Object.keys(RULES)]);
  for (const [name, [expected, test]] of Object.entries(RULES)) {
    const value = options[name as keyof typeof RULES];
    assertArgument(
      (value === undefined && name !== 'aoiRadius') || test(value),
      'bad-option',
      name,
      expected,
      value,
    );
  }

  return {
    world: options.world ?? 'main',
    aoiRadius: options.aoiRadius,
    iaoiRadius: options.iaoiRadius,
    maxLinks: options.maxLinks ?? 24,
    lingerLinks: 14,
    dialsPerSecond: options.dialsPerSecond ?? 0.35,
    forwarding: options.forwarding === 'compass' ? compassPolicy : adaptivePolicy,
    usesDeadReckoning: true,
    tickMs: 1000 / (options.tickHz ?? 10),
    maxUploadBytesPerSecond: options.maxUploadBytesPerSecond ?? 64_000,
    observer: options.observer ?? false,
    validate: options.validate,
    token: options.token,
    iceServers: options.iceServers,
    relayOnly: options.relayOnly ?? false,
  };
}

export function assertServerUrl(server: string): void {
  const isUrl = typeof server === 'string' && /^(http|ws)s?:\/\//i.test(server) && URL.canParse(server);
  assertArgument(isUrl, 'bad-option', 'server', "a URL such as 'http://localhost:8080'", server);
}
