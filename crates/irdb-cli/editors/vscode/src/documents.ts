// Which documents the server hears of.

import type * as vscode from "vscode";
import type { DocumentSelector } from "vscode-languageclient/node";

const SOURCE_LANGUAGES = ["c", "cpp", "cuda-cpp", "objective-c", "objective-cpp", "rust", "swift"];
const IR_LANGUAGES = ["llvm", "sil", "jlir"];
/** Other schemes are for such texts as Git's old version of a file, in a diff. */
const IR_SCHEMES = ["file", "untitled"];

export function isIr({ uri, languageId, fileName }: vscode.TextDocument): boolean {
  return IR_SCHEMES.includes(uri.scheme) && (IR_LANGUAGES.includes(languageId) || /\.(ll|sil|jlir)$/.test(fileName));
}

export function isSource({ uri, languageId }: vscode.TextDocument): boolean {
  return uri.scheme === "file" && SOURCE_LANGUAGES.includes(languageId);
}

export function documentSelector(hasSources: boolean): DocumentSelector {
  return [
    ...IR_SCHEMES.flatMap((scheme) => IR_LANGUAGES.map((language) => ({ scheme, language }))),
    { scheme: "file", pattern: "**/*.{ll,sil,jlir}" },
    ...(hasSources ? SOURCE_LANGUAGES.map((language) => ({ scheme: "file", language })) : []),
  ];
}
