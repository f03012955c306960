<sbml xmlns="http://www.sbml.org/sbml/level3/version2/core" level="3" version="2"><model id="m">
<listOfFunctionDefinitions><functionDefinition id="f"><math xmlns="http://www.w3.org/1998/Math/MathML">
<lambda><bvar><ci>u</ci></bvar><piecewise><piece><ci>u</ci><apply><gt/><ci>u</ci><cn>0</cn></apply></piece>
<otherwise><cn type="rational">1<sep/>2</cn></otherwise></piecewise></lambda></math></functionDefinition></listOfFunctionDefinitions>
<listOfParameters><parameter id="x" value="1" constant="false"/><parameter id="y" constant="false"/>
<parameter id="z" value="0" constant="false"/><parameter id="k" constant="true"/></listOfParameters>
<listOfInitialAssignments><initialAssignment symbol="k"><math xmlns="http://www.w3.org/1998/Math/MathML"><pi/></math>
</initialAssignment></listOfInitialAssignments>
<listOfRules><rateRule variable="x"><math xmlns="http://www.w3.org/1998/Math/MathML"><apply><minus/><ci>y</ci></apply></math></rateRule>
<assignmentRule variable="y"><math xmlns="http://www.w3.org/1998/Math/MathML"><apply><ci>f</ci><ci>x</ci></apply></math></assignmentRule>
<algebraicRule><math xmlns="http://www.w3.org/1998/Math/MathML"><apply><minus/><ci>z</ci>
<csymbol encoding="text" definitionURL="http://www.sbml.org/sbml/symbols/time">t</csymbol></apply></math></algebraicRule></listOfRules>
<listOfEvents><event id="dose" useValuesFromTriggerTime="true"><trigger initialValue="true" persistent="true">
<math xmlns="http://www.w3.org/1998/Math/MathML"><apply><lt/><ci>x</ci><cn>0.5</cn></apply></math></trigger>
<priority><math xmlns="http://www.w3.org/1998/Math/MathML"><cn>1</cn></math></priority>
<delay><math xmlns="http://www.w3.org/1998/Math/MathML"><cn>0.1</cn></math></delay>
<listOfEventAssignments><eventAssignment variable="x"><math xmlns="http://www.w3.org/1998/Math/MathML"><ci>k</ci></math>
</eventAssignment></listOfEventAssignments></event></listOfEvents>
</model></sbml>
