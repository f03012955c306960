#include "models/sbml/document.hpp"

#include <fmt/core.h>
#include <sbml/conversion/ConversionProperties.h>
#include <sbml/packages/comp/extension/CompSBMLDocumentPlugin.h>

#include <cstdlib>
#include <filesystem>
#include <mutex>
#include <sstream>

#include "models/sbml/libsbml.hpp"
#include "models/sbml/screening.hpp"

namespace simrun::models::sbml {
namespace {

using DocumentHandle = std::unique_ptr<SBMLDocument_t, void (*)(SBMLDocument_t*)>;

/// libSBML gives the rule, where it is in the specification, and then what is wrong here.
std::string message_of(const XMLError_t* error) {
  std::istringstream lines(text_of(SIMRUN_SBML(XMLError_getMessage)(error)));
  std::string message = "invalid SBML:";
  for (std::string line; std::getline(lines, line);) {
    const std::size_t start = line.find_first_not_of(' ');
    if (start != std::string::npos && !line.starts_with("Reference:")) message += " " + line.substr(start);
  }
  return message;
}

void throw_errors(SBMLDocument_t* document, const std::string& name) {
  constexpr std::size_t max_shown = 10;
  const auto file = std::make_shared<const std::string>(name);
  std::vector<Diagnostic> diagnostics;
  for (unsigned k = 0; k < SIMRUN_SBML(SBMLDocument_getNumErrors)(document) && diagnostics.size() < max_shown; ++k) {
    const XMLError_t* error = SIMRUN_SBML(SBMLDocument_getError)(document, k);
    if (SIMRUN_SBML(XMLError_getSeverity)(error) < LIBSBML_SEV_ERROR) continue;
    diagnostics.push_back({{file, static_cast<int>(SIMRUN_SBML(XMLError_getLine)(error))}, "", message_of(error)});
  }
  if (!diagnostics.empty()) throw InputError(std::move(diagnostics));
}

DocumentHandle parsed(const SourceFile& file) {
  DocumentHandle document(SIMRUN_SBML(readSBMLFromString)(file.text.c_str()), SIMRUN_SBML(SBMLDocument_free));
  throw_errors(document.get(), file.name);
  return document;
}

CompSBMLDocumentPlugin_t* comp_of(SBMLDocument_t* document) {
  return static_cast<CompSBMLDocumentPlugin_t*>(SIMRUN_SBML(SBase_getPlugin)(document, "comp"));
}

/// libSBML opens external models itself, and looks for them in more places than one. So it is given copies of those
/// that were screened, by their full names.
class ScreenedCopies {
 public:
  ScreenedCopies() = default;
  ScreenedCopies(const ScreenedCopies&) = delete;
  ScreenedCopies& operator=(const ScreenedCopies&) = delete;
  ~ScreenedCopies() {
    std::error_code ignored;
    if (!folder_.empty()) std::filesystem::remove_all(folder_, ignored);
  }

  /// Makes `document`, which is file f, refer to the copies, and saves its own.
  void add(SBMLDocument_t* document, const SourceFile& file, std::size_t f) {
    if (folder_.empty()) make_folder();
    CompSBMLDocumentPlugin_t* comp = file.sources.empty() ? nullptr : comp_of(document);
    for (unsigned k = 0;
         comp != nullptr && k < SIMRUN_SBML(CompSBMLDocumentPlugin_getNumExternalModelDefinitions)(comp); ++k) {
      ExternalModelDefinition_t* external = SIMRUN_SBML(CompSBMLDocumentPlugin_getExternalModelDefinition)(comp, k);
      const std::unique_ptr<char, void (*)(void*)> source(SIMRUN_SBML(ExternalModelDefinition_getSource)(external),
                                                          std::free);
      SIMRUN_SBML(ExternalModelDefinition_setSource)(external, path_of(file.sources.at(text_of(source.get()))).c_str());
    }
    if (SIMRUN_SBML(writeSBMLToFile)(document, path_of(f).c_str()) == 0) refuse();
  }

 private:
  [[noreturn]] static void refuse() {
    throw Error(Error::Kind::invalid_input, "cannot copy the external models to a temporary folder; set TMPDIR");
  }

  void make_folder() {
    std::error_code ignored;
    std::string name = std::filesystem::temp_directory_path(ignored) / "simrun-XXXXXX";
    if (mkdtemp(name.data()) == nullptr) refuse();
    folder_ = name;
  }

  std::string path_of(std::size_t f) const { return fmt::format("{}/{}.xml", folder_, f); }

  std::string folder_;
};

void merge_submodels(SBMLDocument_t* document, const std::vector<SourceFile>& files) {
  ScreenedCopies copies;
  if (!files.front().sources.empty()) copies.add(document, files.front(), 0);
  for (std::size_t f = 1; f < files.size(); ++f) copies.add(parsed(files[f]).get(), files[f], f);
  const std::unique_ptr<ConversionProperties_t, void (*)(ConversionProperties_t*)> options(
      SIMRUN_SBML(ConversionProperties_create)(), SIMRUN_SBML(ConversionProperties_free));
  for (const auto& [key, value] : {std::pair{"flatten comp", 1}, {"performValidation", 0}}) {
    SIMRUN_SBML(ConversionProperties_addOptionWithKey)(options.get(), key);
    SIMRUN_SBML(ConversionProperties_setBoolValue)(options.get(), key, value);
  }
  if (SIMRUN_SBML(SBMLDocument_convert)(document, options.get()) == LIBSBML_OPERATION_SUCCESS) return;
  throw_errors(document, files.front().name);
  throw InputError(
      Diagnostic{{std::make_shared<const std::string>(files.front().name)}, "", "libSBML cannot merge its submodels"});
}

SbmlDocument read_files(const std::vector<SourceFile>& files) {
  const DocumentHandle read = parsed(files.front());
  SbmlDocument document{std::make_shared<const std::string>(files.front().name)};
  if (SIMRUN_SBML(SBMLDocument_getModel)(read.get()) == nullptr) document.fail(1, "there is no <model> to simulate");
  document.level = static_cast<int>(SIMRUN_SBML(SBMLDocument_getLevel)(read.get()));
  document.version = static_cast<int>(SIMRUN_SBML(SBMLDocument_getVersion)(read.get()));
  if (document.level > 2 && comp_of(read.get()) != nullptr) merge_submodels(read.get(), files);
  for (std::size_t f = 1; f < files.size(); ++f) document.external_files.push_back(files[f].name);
  extract(SIMRUN_SBML(SBMLDocument_getModel)(read.get()), document);
  return document;
}

}  // namespace

std::shared_ptr<const SbmlDocument> read_document(const std::string& text, const std::string& name) {
  // libSBML is not safe on several threads, and a study reads one model many times.
  static std::mutex mutex;
  static std::vector<SourceFile> last_files;
  static std::shared_ptr<const SbmlDocument> last_document;
  std::vector<SourceFile> files = screened_files(text, name);
  const std::scoped_lock lock(mutex);
  if (files != last_files) {
    last_document = std::make_shared<const SbmlDocument>(read_files(files));
    last_files = std::move(files);
  }
  return last_document;
}

}  // namespace simrun::models::sbml
