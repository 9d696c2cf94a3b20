import { OptionError, checkNotServed, createSignalingServer } from '@aoicast/signaling-server';
import { Command } from 'commander';
import { pino } from 'pino';
import { getDefaultKeyFile, loadSecret, readSecret } from './key-file.ts';
import {
  createServerOptions,
  SECRETS_HELP,
  createServeFlags,
  SOURCE_OF_OPTION,
  type ServeFlags,
} from './serve-flags.ts';
import { waitForStopSignal } from './shutdown.ts';

export function createServeCommand(): Command {
  const command = new Command('serve')
    .description('run the signaling server')
    .addHelpText('after', SECRETS_HELP)
    .action((flags: ServeFlags) => runServer(flags).catch(rethrowInTermsOfFlags));
  for (const [heading, options] of Object.entries(createServeFlags())) {
    for (const option of options) command.addOption(option.helpGroup(heading));
  }
  return command;
}

async function runServer(flags: ServeFlags): Promise<void> {
  const logger = pino({
    level: flags.logLevel,
    base: undefined,
    timestamp: pino.stdTimeFunctions.isoTime,
    formatters: { level: (level) => ({ level }) },
  });
  const server = await createSignalingServer({
    ...createServerOptions(flags, process.env),
    secret: await resolveSecret(flags),
    logger,
  });
  const stopping = waitForStopSignal();
  logger.info({ url: server.url, metrics: server.metricsUrl }, 'listening');
  logger.info({ signal: await stopping }, 'stopping');
  await server.close();
}

async function resolveSecret(flags: ServeFlags): Promise<string | undefined> {
  const keyFile = flags.keyFile ?? getDefaultKeyFile();
  // A key that each machine generated for itself would silently split a cluster.
  if (flags.redis !== undefined && flags.keyFile === undefined) return process.env.AOICAST_SECRET;
  const secret = await (flags.redis === undefined ? loadSecret(keyFile) : readSecret(keyFile));
  await checkNotServed(flags.static, keyFile);
  return secret;
}

function rethrowInTermsOfFlags(error: unknown): never {
  if (!(error instanceof OptionError)) throw error;
  const [group = '', member] = error.option.split('.');
  const source = SOURCE_OF_OPTION[`${group}.${member}`] ?? SOURCE_OF_OPTION[group];
  throw source ? new OptionError(source, error.problem) : error;
}
